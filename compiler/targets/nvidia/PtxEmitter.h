#ifndef TILEC_COMPILER_TARGETS_NVIDIA_PTXEMITTER_H
#define TILEC_COMPILER_TARGETS_NVIDIA_PTXEMITTER_H

#include "compiler/analysis/ItemOrder.h"
#include "compiler/lower/Emitter.h"
#include "compiler/targets/nvidia/Cursor.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"
#include "compiler/targets/nvidia/InlinePtx.h"

namespace tilec::nvidia {

/// Spells the lowering's steps in PTX and NVVM. The file named above each group
/// of methods defines them.
class PtxEmitter final : public Emitter {
public:
  PtxEmitter(ThreadBuilder &b, const Gpu &target);

private:
  // PtxEmitter.cpp
  uint64_t getMaxParameterBytes() const override;
  void declareKernel(mlir::LLVM::LLVMFuncOp function, int64_t threads,
                     uint64_t parameterBytes) override;
  Value getThreadIndex() override;
  Value getCtaIndex() override;
  Value getCtaCount() override;
  void beginProgram(LowerOp lowerOp) override;
  void endProgram() override;
  void lowerOwnOp(mlir::Operation &op, LowerOp lowerOp) override;
  Value inlineText(llvm::StringRef text, Type result,
                   ValueRange inputs) override;
  Value hide(Value value) override;
  Value pin(Value value) override;
  Value hideLowHalf(Value value) override;
  void failAssertion(llvm::StringRef message, llvm::StringRef file,
                     unsigned line, llvm::StringRef kernel) override;
  void print(llvm::StringRef format, ValueRange arguments) override;
  /// Says that what is being emitted is new in this version of PTX.
  void requirePtx(int version);
  /// Says that no later family of GPUs need have it.
  void requireFamily();

  // Barriers.cpp
  Value shuffleWord(Value word, Shuffle kind, Value source) override;
  Value voteAny(Value holds) override;
  Value ballot(Value holds) override;
  void syncWarp() override;
  void syncRole() override;
  void awaitStores(Value barrier, int64_t bytes, Value round) override;
  void fenceBefore(tile::AccessOpInterface access) override;
  void fenceAfter(tile::AccessOpInterface access) override;
  /// True in one lane of the warp, always the same.
  Value elect();
  void initializeMailboxBarriers();
  /// Blocks until the mbarrier's phase has a parity other than `parity`.
  void awaitPhase(Value barrier, Value parity, bool fromCluster = false);
  void fenceAsyncProxy();
  /// Extends what `op` has acquired to TMA and to multicast addresses.
  void fenceAcquired(mlir::Operation *op);

  // Accesses.cpp
  Fragment load(Address address, Type element, int64_t count, Value predicate,
                Value other = {}) override;
  void store(Address address, ValueRange elements, Value predicate,
             Value barrier) override;
  void prefetch(Address address, Value predicate) override;
  void startCopy(Address from, Address to, int64_t size, Value bytes,
                 Value predicate) override;

  // Matrices.cpp
  Fragment readMatrices(const Window &window) override;
  bool writeMatrices(const Window &window, ValueRange fragment) override;

  // Atomics.cpp
  Value updateAtomically(tile::AtomicOp op, Address address, Value operand,
                         Value expected, Value predicate) override;
  bool addsVectors(tile::AtomicOp op, Address address) override;
  void addVector(tile::AtomicOp op, Address address,
                 ValueRange elements) override;
  bool flushesAtomicAdds(Address address) override {
    return !address.isShared();
  }
  Value compareAndSwap(tile::AtomicOp op, Address address, Value expected,
                       Value desired) override;
  /// The end of the name of an atomic or a reduction, such as `max.s32`, if an
  /// instruction does it.
  std::optional<std::string> getOperationName(tile::AtomicKind kind,
                                              Type type) const;

  // Multimem.cpp
  Fragment loadFromAllRanks(tile::AccessOpInterface access, Address address,
                            int64_t count, Value predicate) override;
  void storeToAllRanks(tile::AccessOpInterface access, Address address,
                       ValueRange elements, Value predicate) override;

  // Arithmetic.cpp
  Value approximate(Approximation function, Value x) override;
  Value callMathLibrary(llvm::StringRef name, ValueRange operands) override;
  Value convertTowardZero(Value value, Type to, bool isUnsigned) override;
  Fragment widenE4m3(Value bits) override;
  Value saturateToFp8(Value value, mlir::FloatType to) override;
  Value narrowPair(Value low, Value high, Type to) override;
  bool computesPairs() override;
  Fragment addRoundingDown(ValueRange pair, Value addend) override;
  /// Whether the GPU converts 8-bit floats. If so, the caller has it do so.
  bool useFp8Conversions();

  // Roles.cpp
  /// Sets up all through which the roles meet.
  void beginRoles();
  bool hasIssuers() { return roles && roles.getIssuers() > 0; }
  void lower(tilegpu::RolesOp op, LowerOp lowerOp);
  /// Emits `body` between the start and the end of the warpgroups' turns.
  void withTurns(llvm::function_ref<void()> body);
  void lower(tilegpu::TakeTurnOp op);
  void lower(tilegpu::PassTurnOp op);

  // Stealing.cpp
  bool steals() { return b.plan.getStealing() && hasIssuers(); }
  bool hasReplies() { return steals() || b.plan.getClaiming(); }
  void initializeReplies();
  void lower(tilegpu::ClaimOp op);
  void lower(tilegpu::RelayOp op);
  /// Emits `body`, for this cluster's share of the items and for each that it
  /// steals. One role `asks` for those.
  void forEachShare(bool asks, llvm::function_ref<void()> body);
  void askForShare(Value slot, Value parity);
  /// The index of the cluster whose share comes next, or -1.
  Value takeShare(Value slot, Value parity);

  // Rings.cpp
  void initializeRings();
  /// Whether the MMAs of a pair read `ring`, in both its CTAs.
  bool isPaired(tilegpu::RingOp ring);
  Value getInFirstCta(Value address);
  void lower(tilegpu::AcquireOp op);
  void lower(tilegpu::PublishOp op);
  void lower(tilegpu::AwaitOp op);
  void lower(tilegpu::ReleaseOp op);

  // BulkCopies.cpp
  void lower(tilegpu::BulkLoadOp op);
  void prefetchBoxes(tilegpu::BulkLoadOp op);
  void lower(tilegpu::BulkStoreOp op);

  // HeadStart.cpp
  void prefetchFirstTiles(LowerOp lowerOp);
  void rehearse(mlir::Block &block, LowerOp lowerOp);
  void awaitPreviousLaunch();

  // Mma.cpp and Wgmma.cpp
  void lower(tilegpu::MmaOp op);
  /// Whether `mma.sync` takes 8-bit floats. If so, the caller has it do so.
  bool useFp8Mma(bool mayBeConstant);
  /// A `MultiplyMatrix`.
  void multiply(tilegpu::MmaOp op, const Layout &layout, Value matrix,
                ValueRange left, Fragment &sums);

  void lower(tilegpu::MmaStartOp op);
  void lower(tilegpu::MmaAsyncOp op);
  void lower(tilegpu::MmaWaitOp op);

  // Tcgen05.cpp
  void lower(tilegpu::IssueOp op);
  /// Arrives on `barrier` once the MMAs so far have ended.
  void commit(Value barrier, bool toCluster);
  void initializeQueues();
  /// The number of the issuer that this warp is, or is served by.
  Value getIssuer();
  void lower(tilegpu::SubmitOp op);
  void lower(tilegpu::AcceptOp op);
  void lower(tilegpu::CompleteOp op);
  void lower(tilegpu::CollectOp op);

  // TensorMemory.cpp
  std::string getCtaGroup() const;
  void allocateTensorMemory();
  void locateTensorMemory();
  void freeTensorMemory();
  void lower(tilegpu::ColumnsOp op);
  void lower(tilegpu::ReadColumnsOp op);
  void lower(tilegpu::WriteColumnsOp op);
  void lower(tilegpu::ScaleColumnsOp op);

  // Waits.cpp
  void lower(tile::WaitOp op);

  const Gpu &target;
  bool hasBulkLoads = anyWithin(b.program, llvm::IsaPred<tilegpu::BulkLoadOp>);
  bool hasBulkStores =
      anyWithin(b.program, llvm::IsaPred<tilegpu::BulkStoreOp>);
  /// In the producer: whether this is the one warp that drives TMA.
  Value isLeader;
  /// Null if all warps compute.
  tilegpu::RolesOp roles;
  /// For each ring and queue.
  llvm::DenseMap<Value, Cursor> cursors;
  Cursor replies;
  Value tensorBase;
};

/// The registers that a tensor core instruction takes for rows `2 * block` and
/// `2 * block + 1` of a left operand's fragment, in contraction step `step`.
Fragment packLeftOperand(ThreadBuilder &b, ValueRange fragment, int64_t columns,
                         int64_t block, int64_t step);

/// How PTX's tensor core instructions spell an operand's type.
llvm::StringRef getOperandTypeName(Type element, bool isUnsigned);

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_PTXEMITTER_H
