#ifndef TILEC_COMPILER_LOWER_THREADBUILDER_H
#define TILEC_COMPILER_LOWER_THREADBUILDER_H

#include "dialects/tile/TileBuilder.h"
#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tilec::lower {

using llvm::ArrayRef;
using llvm::SmallVector;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;
using tilegpu::Layout;
using tilegpu::Position;

/// The scalars that one thread holds of a value, in row-major order.
using Fragment = SmallVector<Value>;

/// `base` is an `i32` in shared memory, or an `i64` in global memory.
struct Address {
  Value base;
  int64_t offset = 0;

  bool isShared() const { return base.getType().isInteger(32); }
  /// A small constant goes to the offset, which costs no instruction.
  void advance(TileBuilder &b, Value bytes);
};

/// Permutes the 16-byte chunks of each row of a matrix in shared memory: bit
/// `i` of a chunk's number is flipped by each bit of its row's that is in
/// `masks[i]`.
struct Swizzle {
  SmallVector<int64_t, 3> masks;
  /// The bits of a row's number that swap the halves of its chunks.
  int64_t halvesMask = 0;

  /// The rows after which it repeats.
  int64_t getPeriod() const;
  /// What to flip in the offset of a byte.
  int64_t getFlips(int64_t row) const;
  Value getFlips(TileBuilder &b, Value row) const;
};

/// The type of a register that holds an element: 8-bit floats are bytes.
Type getRegisterType(Type type);

/// The registers of a fragment, in runs of `width` neighbours along `axis`.
SmallVector<SmallVector<int64_t>> listRuns(const Layout &layout, unsigned axis,
                                           int64_t width);

/// Builds the code of one thread of a program, as far as that is the same on
/// every GPU, and remembers what each of the program's values has become.
class ThreadBuilder : public TileBuilder {
public:
  explicit ThreadBuilder(tilegpu::ProgramOp program)
      : TileBuilder(program.getLoc(), program.getContext()), program(program),
        plan(program.getPlan()), lanes(plan.getGpu().getLanes()),
        warps(plan.getWarps()), ctas(plan.getItemCtas()) {}

  tilegpu::ProgramOp program;
  tilegpu::GridPlanAttr plan;
  /// The size of a warp, and of this thread's role.
  int64_t lanes, warps;
  /// The CTAs of a cluster that those warps span. Each has its own copy of
  /// every buffer in shared memory.
  int64_t ctas;
  /// This thread's place in its role, and its CTA's in the cluster, as `i32`s.
  Value lane, warp, rank;
  /// Where shared memory starts, and this CTA's row of the spill.
  Value sharedBase, spillBase;
  /// LLVM's address spaces for variables and for strings.
  unsigned variableSpace = 0, stringSpace = 0;
  /// Whether instructions want neighbouring words in neighbouring registers, so
  /// that four of them should cross a loop's edge as one vector.
  bool carriesVectors = false;
  /// For the buffers whose swizzle an emitter has chosen, before any is
  /// lowered.
  llvm::DenseMap<Value, Swizzle> swizzles;

  // The program's values.

  /// A tensor is its address and then all its strides. A buffer is its address,
  /// and then whatever the emitter that is filling it adds.
  void set(Value value, Fragment fragment) {
    fragments[value] = std::move(fragment);
  }
  Fragment get(Value value) const { return fragments.at(value); }
  Value getScalar(Value value) const { return fragments.at(value).front(); }
  bool isLowered(Value value) const { return fragments.contains(value); }
  /// The registers in which `values` cross a loop's edge or a branch. Narrow
  /// elements share words there.
  Fragment getAll(ValueRange values);
  void setAll(ValueRange values, ValueRange registers);
  SmallVector<Type> getAllTypes(mlir::TypeRange types);
  /// The address of the memory that `op` owns.
  Value getOwnedAddress(mlir::Operation *op);

  // The function and its module.

  mlir::ModuleOp getModule();
  /// A variable for the whole function, which LLVM keeps in registers.
  Value createVariable(Type type);
  /// A pointer to a constant C string.
  Value createString(llvm::StringRef text);
  /// Constant bytes, in a global variable whose name starts with `kind`.
  mlir::LLVM::GlobalOp createData(llvm::StringRef kind, llvm::StringRef bytes,
                                  uint64_t alignment = 0, unsigned space = 0);
  Value callIntrinsic(llvm::StringRef name, Type result, ValueRange arguments);
  /// Declares the function if need be.
  Value callExternal(llvm::StringRef name, Type result, ValueRange arguments);

  void ifThen(Value condition, llvm::function_ref<void()> then);
  Fragment ifThenElse(Value condition, llvm::function_ref<Fragment()> then,
                      llvm::function_ref<Fragment()> otherwise);

  // Elements and words.

  Value bitcast(Value value, Type type);
  /// Elements as the words that hold them in memory: of 32 bits, or 64 for
  /// elements that wide, or one of 16 for fewer than 4 bytes.
  Fragment pack(ValueRange elements);
  Fragment unpack(ValueRange words, Type element, int64_t count);
  /// `words` as one value: a vector, unless there is just one.
  Value join(ValueRange words);
  Fragment split(Value joined);
  /// Selects element by element, or word by word if neighbours share their
  /// condition.
  Fragment selectEach(ValueRange conditions, ValueRange first,
                      ValueRange second);

  // This thread's place in a layout.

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
  /// Combines such predicates, for each axis, into one for the register
  /// `index`.
  Value allHold(ArrayRef<Fragment> predicates, int64_t index);

private:
  /// How many words of a tile cross a loop's edge as one value.
  int64_t countPerVector(Type type) const;

  llvm::DenseMap<Value, Fragment> fragments;
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_THREADBUILDER_H
