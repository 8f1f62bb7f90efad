#ifndef TILEC_COMPILER_TARGETS_AMD_ROCDLEMITTER_H
#define TILEC_COMPILER_TARGETS_AMD_ROCDLEMITTER_H

#include "compiler/lower/Emitter.h"
#include "compiler/targets/amd/Attrs.h"
#include "compiler/targets/amd/Fragments.h"
#include "compiler/targets/amd/Gpu.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace tilec::amd {

using namespace lower;

/// LLVM's address spaces.
inline constexpr unsigned kGlobalSpace = 1, kLdsSpace = 3, kConstantSpace = 4,
                          kPrivateSpace = 5;

/// Spells the lowering's steps in ROCDL and LLVM. No instruction is inline
/// assembly, since LLVM would then pad none of its hazards. The file named
/// above each group of methods defines them.
class RocdlEmitter final : public Emitter {
public:
  RocdlEmitter(ThreadBuilder &b, const Gpu &target);

private:
  // RocdlEmitter.cpp
  uint64_t getMaxParameterBytes() const override;
  void declareKernel(mlir::LLVM::LLVMFuncOp function, int64_t threads,
                     uint64_t parameterBytes) override;
  Value getThreadIndex() override;
  Value getCtaIndex() override;
  Value getCtaCount() override;
  void beginProgram(LowerOp lowerOp) override;
  void lowerOwnOp(mlir::Operation &op, LowerOp lowerOp) override;
  /// A copy in vector registers, made by `text`, whose origin LLVM cannot see.
  Value passThrough(Value value, llvm::StringRef text = "");

  // Barriers.cpp
  Value shuffleWord(Value word, Shuffle kind, Value source) override;
  Value voteAny(Value holds) override;
  Value declareUniform(Value value) override;
  void syncWarp() override;
  void syncRole() override;
  /// Until at most so many global accesses, and accesses to LDS, are
  /// outstanding.
  void awaitCounts(std::optional<int64_t> global, std::optional<int64_t> lds);
  void lower(tilegpu::StaggerOp op);

  // Accesses.cpp
  Fragment load(Address address, Type element, int64_t count, Value predicate,
                Value other = {}) override;
  void store(Address address, ValueRange elements, Value predicate,
             Value barrier) override;
  Fragment loadTile(tile::LoadOp op,
                    llvm::function_ref<Fragment()> loadAny) override;
  Fragment readMatrices(const Window &window) override;
  Value getPointer(Address address);
  /// The address of zeros, for the lanes of a load that have nothing to read.
  Value getZeros();
  /// Says that `op` is, or is not, a load straight to LDS. Otherwise LLVM would
  /// wait for all of those before any other access to it.
  void tellApart(mlir::Operation *op, bool isCopy);

  // Copies.cpp
  /// For an acquire or an await.
  void takeStage(mlir::Operation *op);
  void lower(tilegpu::CopyOp op);
  void lower(tilegpu::CopyWaitOp op);

  // Swizzles.cpp
  void chooseSwizzles();
  /// Whether a read from LDS may still be under way in a loop's next iteration.
  bool mayCarryReads();

  // Atomics.cpp
  Value updateAtomically(tile::AtomicOp op, Address address, Value operand,
                         Value expected, Value predicate) override;
  Value compareAndSwap(tile::AtomicOp op, Address address, Value expected,
                       Value desired) override;
  void lower(tile::WaitOp op);

  // Arithmetic.cpp
  Value approximate(Approximation function, Value x) override;
  Value callMathLibrary(llvm::StringRef name, ValueRange operands) override;
  Value convertTowardZero(Value value, Type to, bool isUnsigned) override;
  bool computesPairs() override { return true; }
  Fragment widenE4m3(Value bits) override;
  Value narrowPair(Value low, Value high, Type to) override;

  // Mfma.cpp
  void lower(tilegpu::MmaOp op);
  /// A `MultiplyMatrix`.
  void multiply(tilegpu::MmaOp op, const Layout &layout, Value matrix,
                ValueRange left, Fragment &sums);

  // Debugging.cpp
  void failAssertion(llvm::StringRef message, llvm::StringRef file,
                     unsigned line, llvm::StringRef kernel) override;
  void print(llvm::StringRef format, ValueRange arguments) override;

  const Gpu &target;
  /// For each ring, a variable with the offset of the stage to fill next.
  llvm::DenseMap<Value, Value> cursors;
  std::optional<bool> carriesReads;
  bool isStaggered = false;
  mlir::LLVM::GlobalOp zeros;
};

} // namespace tilec::amd

#endif // TILEC_COMPILER_TARGETS_AMD_ROCDLEMITTER_H
