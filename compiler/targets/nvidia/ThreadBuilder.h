#ifndef TILEC_COMPILER_TARGETS_NVIDIA_THREADBUILDER_H
#define TILEC_COMPILER_TARGETS_NVIDIA_THREADBUILDER_H

#include "compiler/targets/nvidia/Attrs.h"
#include "compiler/targets/nvidia/Fragments.h"
#include "compiler/targets/nvidia/Gpu.h"
#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace tilec::nvidia {

using llvm::ArrayRef;
using llvm::SmallVector;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;
using tilegpu::Position;

/// The scalars that one thread holds of a value, in row-major order.
using Fragment = SmallVector<Value>;

/// `base` is an `i32` in shared memory, or an `i64` in global memory.
struct Address {
  Value base;
  int64_t offset = 0;
};

/// The type of a register that holds an element: 8-bit floats are bytes.
Type getRegisterType(Type type);

/// Builds the code of one thread.
class ThreadBuilder : public TileBuilder {
public:
  ThreadBuilder(mlir::Location loc, const Gpu &target)
      : TileBuilder(loc, loc.getContext()), target(target) {}

  const Gpu &target;
  /// This thread's place in its role, as `i32`s, and the role's size.
  Value lane, warp;
  int64_t warps = 0;
  /// The CTAs of a cluster that those warps span. Each has its own copy of
  /// every buffer in shared memory.
  int64_t ctas = 1;

  /// Inline PTX, which stays in order with all memory accesses. `$n` counts the
  /// outputs and then the inputs. It runs only if `predicate` holds, which is
  /// for single instructions.
  Fragment ptx(const llvm::Twine &text, ValueRange inputs = {},
               mlir::TypeRange outputs = {}, Value predicate = {});
  /// The same, with outputs that start as `initial`.
  Fragment updatePtx(const llvm::Twine &text, ValueRange initial,
                     ValueRange inputs = {}, Value predicate = {});
  /// One instruction with no effect but its result.
  Value purePtx(const llvm::Twine &text, Type output, ValueRange inputs);
  /// A copy of an `i32` whose uses no optimiser moves above this place.
  Value pin(Value value) {
    return ptx("mov.b32 $0, $1;", value, getI32Type())[0];
  }
  /// Says that what is being emitted is new in this version of PTX.
  void requirePtx(int version);
  /// `{$first, ..., $(first + count - 1)}`
  static std::string listOperands(size_t first, size_t count);

  Value callIntrinsic(llvm::StringRef name, Type result, ValueRange arguments);
  /// Calls a function of libdevice or the driver, declaring it if need be.
  Value callExternal(llvm::StringRef name, Type result, ValueRange arguments);

  void ifThen(Value condition, llvm::function_ref<void()> then);
  Fragment ifThenElse(Value condition, llvm::function_ref<Fragment()> then,
                      llvm::function_ref<Fragment()> otherwise);
  /// A variable for the whole function, which LLVM keeps in registers.
  Value createVariable(Type type);

  Value bitcast(Value value, Type type);
  /// Elements as the words that hold them in memory: of 32 bits, or 64 for
  /// elements that wide, or one of 16 for fewer than 4 bytes.
  Fragment pack(ValueRange elements);
  Fragment unpack(ValueRange words, Type element, int64_t count);
  /// One access of at most 16 bytes. A load that does not run gives zeros.
  Fragment load(Address address, Type element, int64_t count,
                Value predicate = {});
  /// Writes every CTA's copy of shared memory. With an mbarrier it does not
  /// wait, and each copy's bytes are counted there.
  void store(Address address, ValueRange elements, Value predicate = {},
             Value barrier = {});

  /// `value` as the lane `source` has it, or for `bfly` the lane `lane ^
  /// source`.
  Value shuffle(Value value, mlir::NVVM::ShflKind kind, Value source);
  /// True in one lane of the warp, always the same.
  Value elect();
  void syncWarp();
  /// A barrier for the warps of the role that computes.
  void syncRole();
  /// Blocks until the mbarrier's phase has a parity other than `parity`.
  void awaitPhase(Value barrier, Value parity);
  void fenceAsyncProxy();

  Value getDigit(tilegpu::Digit digit);
  /// Where this thread's first register stands along `axis`, counting only the
  /// digits of `unit` if one is given.
  Value getThreadOffset(const Layout &layout, unsigned axis,
                        std::optional<tilegpu::Unit> unit = std::nullopt);
  /// Whether this is the first of the lanes, or of the warps, with its
  /// elements.
  Value isFirstHolder(const Layout &layout, tilegpu::Unit unit);
  Value isFirstHolder(const Layout &layout);
  /// For each register along `axis`, whether it stands below `limit`.
  Fragment areBelow(const Layout &layout, unsigned axis, Value limit);

private:
  Fragment emitAsm(std::string text, mlir::TypeRange outputs, ValueRange inputs,
                   ValueRange initial, Value predicate, bool hasEffects);
};

} // namespace tilec::nvidia

#endif // TILEC_COMPILER_TARGETS_NVIDIA_THREADBUILDER_H
