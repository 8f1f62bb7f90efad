#ifndef TILEC_TOOLS_TILEC_WORKLOAD_H
#define TILEC_TOOLS_TILEC_WORKLOAD_H

#include "tools/tilec/Bindings.h"
#include "tools/tilec/Memory.h"

#include "llvm/ADT/DenseSet.h"

#include <set>

namespace tilec::cli {

/// A kernel's arguments as the command line gives them, and the memory that its
/// tensors start with.
class Workload {
public:
  /// Reads the files that `bindings` name. Both arguments must outlive this.
  /// Unless `world` is 0, every tensor holds that many ranks' copies, along an
  /// extra first dimension.
  Workload(const Signature &kernel, std::span<const Binding> bindings,
           uint32_t world = 0);

  uint32_t countRanks() const { return std::max(world, 1U); }

  /// Gives the `Peers` of several ranks the simulator's multicast addresses,
  /// from now on. Returns whether the kernel has any.
  bool useMulticast();

  /// Makes the tensors that have no values: zeros for an `Out`, else random.
  void fill(uint64_t seed);

  bool isGiven(llvm::StringRef name) const { return given.contains(name); }
  const std::vector<Block> &getBlocks() const { return blocks; }
  /// By the index of the parameter. The members of a list are in order.
  const std::multimap<int, Tensor> &getTensors() const { return tensors; }
  /// Of one of those, such as `y` or `ys[2]`.
  std::string getName(int parameter, const Tensor &tensor) const;
  const Signature &getKernel() const { return binder.getSignature(); }

  /// Binds the arguments, with the tensors in copies of the blocks that start
  /// at `addresses`. The call is not yet complete.
  Call bind(std::span<const uint64_t> addresses, uint32_t rank = 0) const;
  Call bind(const std::vector<Block> &copies, uint32_t rank = 0) const;

  /// A call that names the variant to compile, though tensors may be missing.
  /// The optional tensors that are left out are `None`, unless `present`.
  Call bindForCompiling(std::span<const int> present = {}) const;

  /// Throws if the `results`, copies of the blocks that a kernel has run on,
  /// have changed anywhere but in the elements of writable tensors.
  void checkGuards(const std::vector<Block> &results) const;

private:
  struct Alias {
    int parameter;
    TensorSource source;
  };

  void add(const Binding &binding);
  void place(int parameter, Tensor tensor, llvm::StringRef views);
  Tensor load(const TensorSource &source);
  /// Lays out `dense` in a block that is still empty, with each rank's copy
  /// aligned like a block.
  Tensor reserve(TensorView dense);
  /// Makes room for what was reserved.
  Tensor allocate(const Tensor &reserved);
  /// Makes a tensor that has no values.
  void make(int parameter, TensorView copy, uint64_t seed);
  void fillRandomly(int parameter, const Tensor &tensor, uint64_t seed) const;
  /// What `rank` passes for the `whole` of a tensor.
  TensorView getShare(int parameter, TensorView whole, uint32_t rank) const;
  /// Turns the aliases of tensors that exist into tensors.
  void resolveAliases();
  [[noreturn]] void fail(int parameter, const std::string &why) const;

  Binder binder;
  uint32_t world;
  bool isMulticast = false;
  llvm::SmallDenseSet<llvm::StringRef> given;
  std::vector<NamedValue> values;
  std::multimap<int, Tensor> tensors;
  /// Those that have been given or made, even if they are empty.
  std::set<int> lists;
  std::vector<Alias> aliases;
  std::vector<Block> blocks;
  /// Those that have only a type and shape get memory in `fill`, if ever.
  std::multimap<int, Tensor> described;
};

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_WORKLOAD_H
