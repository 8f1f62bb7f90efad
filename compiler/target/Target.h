#ifndef TILEC_COMPILER_TARGET_TARGET_H
#define TILEC_COMPILER_TARGET_TARGET_H

#include "compiler/target/Machine.h"
#include "dialects/tilegpu/TileGPUOps.h"

namespace tilec {

/// The sizes of a kind of GPU, and what it can do beside its instructions.
struct Limits {
  /// The threads of a warp, and the warps of a CTA.
  int64_t lanes, warps;
  /// The most shared memory that one CTA may have, and what the system and the
  /// issuers take of the SM's beside each CTA's own.
  int64_t sharedBytes, reservedBytes;
  /// Shared memory serves this many bytes in a pass, a word from each bank.
  int64_t passBytes;
  /// What one SM holds at once. Threads get registers in multiples of a step.
  int64_t residentRegisters, registerStep, residentWarps, residentCtas;
  /// The most CTAs in a cluster, or 1 if there are no clusters.
  int64_t clusterCtas = 1;

  /// Some warps can be a producer. Otherwise those that compute fill their own
  /// rings, and fetch other operands an iteration early.
  bool hasProducers = true;
  /// Kernels can reach the memory of other ranks.
  bool reachesPeers = true;
  /// Two CTAs of a cluster can share an issuer's MMAs.
  bool pairsCtas = false;
  /// A cluster with issuers can take over the work of one that has not started.
  bool stealsWork = false;
  /// A launch can start while the one before it is ending.
  bool overlapsLaunches = false;
  /// One access can reach the copies of a tensor on all ranks.
  bool reachesAllRanks = false;
  /// A call, as a failed `assert` makes, slows all the dots of its function.
  bool callsSlowDots = false;
  /// Its matrix unit may apply the scales of blocks.
  bool scalesBlocks = false;
  /// Its dots take the FNUZ 8-bit floats as they are.
  bool multipliesFnuz = false;
  /// Its dots do not take the other 8-bit floats, which are OCP's.
  bool lacksOcpDots = false;
  /// It takes the text of the language's `ptx`, and not its meaning.
  bool runsPtx = false;
};

/// What a target has for one op: the ways to do it, from the best to one that
/// always works.
template <typename Way>
struct Offers {
  llvm::SmallVector<Way, 3> ways;
  /// What would be better still, such as `the tensor cores`, if anything would.
  llvm::StringRef refused{};
  /// Why not, and the cure, in the user's words.
  std::string cause{};
};

struct MmaOffer {
  tilegpu::MmaKind kind;
  /// Of the result.
  tilegpu::Layout layout;
  /// Where warps repeat each other in that: one in which they share out the
  /// columns, so that none holds a whole row.
  std::optional<tilegpu::Layout> split = std::nullopt;
};

/// One warp's part in writing or reading a whole buffer.
struct BufferTraffic {
  int64_t instructions = 0, passes = 0;
  /// The passes that are needed only because lanes meet in a bank.
  int64_t conflicts = 0;
};

/// A kind of GPU, as the search and the expansion see it. It answers questions,
/// and no code outside its own folder asks which one it is.
class Target {
public:
  Target(llvm::StringRef name, const Limits &limits)
      : name(name), limits(limits) {}
  virtual ~Target() = default;

  /// As `--target` spells it.
  llvm::StringRef getName() const { return name; }
  const Limits &getLimits() const { return limits; }
  /// One that runs its code, for when no other is named.
  virtual const Machine &getTypicalMachine() const = 0;

  /// Adds the dialect of its attributes.
  virtual void addDialects(mlir::DialectRegistry &registry) const = 0;
  /// It is also a `TargetAttr`.
  virtual tilegpu::GpuAttr getAttr(mlir::MLIRContext *context) const = 0;

  /// The warps that suit a work item with these dots.
  virtual int64_t suggestWarps(llvm::ArrayRef<tile::DotOp> dots) const = 0;
  /// The ways to run `warps` that compute in each of `itemCtas` CTAs. Those
  /// with a producer come first, and the last has none. Each leaves room for
  /// `resident` such CTAs on an SM, and has issuers if asked.
  virtual llvm::SmallVector<tilegpu::RolesAttr>
  listRoles(mlir::MLIRContext *context, int64_t warps, int64_t itemCtas,
            int64_t resident = 1, bool withIssuers = false) const = 0;
  virtual Offers<MmaOffer> listMmas(tile::DotOp dot, int64_t warps) const = 0;
  /// The ways to move the tile of `access` through shared memory.
  virtual Offers<tilegpu::CopyKind>
  listCopies(tile::AccessOpInterface access) const = 0;
  /// Without producers: whether `warps` can share out an asynchronous copy to
  /// `buffer` evenly, as the counts of their waits need.
  virtual bool dividesCopy(tilegpu::BufferType buffer, int64_t warps) const {
    return false;
  }

  /// By default, for vectors of up to 16 bytes.
  virtual BufferTraffic estimateTraffic(const tilegpu::Layout &layout,
                                        tilegpu::BufferType buffer) const;

protected:
  /// Each thread takes a block of the result, as square as may be, so that it
  /// reuses what it reads.
  MmaOffer offerFma(tile::DotOp dot, int64_t warps) const;

private:
  llvm::StringRef name;
  Limits limits;
};

} // namespace tilec

#include "compiler/target/Interfaces.h.inc"

namespace tilec {

inline const Target &getTarget(tilegpu::GridPlanAttr plan) {
  return llvm::cast<TargetAttr>(plan.getGpu()).getTarget();
}

} // namespace tilec

#endif // TILEC_COMPILER_TARGET_TARGET_H
