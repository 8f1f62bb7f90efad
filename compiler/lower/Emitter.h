/// All that the lowering asks of a GPU. Take a sum along a row that two warps
/// share. The lowering reads the layout and decides on each step, and the
/// emitter knows only how its GPU spells that step:
///
///   add each thread's registers       `arith`, which every GPU has
///   add the lanes of each warp        `shuffleWord`, for each bit of a lane
///   trade the two warps' totals       `store`, `syncRole`, `load`
///
/// So an emitter sees scalars and addresses, and no tiles. The exceptions are
/// the ops that exist only because its target offered them, which it lowers
/// whole. A GPU with one role and nothing asynchronous overrides just the pure
/// methods.

#ifndef TILEC_COMPILER_LOWER_EMITTER_H
#define TILEC_COMPILER_LOWER_EMITTER_H

#include "compiler/lower/ThreadBuilder.h"

namespace tilec::lower {

struct Window;

/// Which lane a shuffle reads: `source`, or `lane ^ source`.
enum class Shuffle : uint8_t { Index, Xor };

/// The functions of `f32` that a GPU approximates in one instruction.
enum class Approximation : uint8_t {
  // These may flush subnormals to zero.
  Reciprocal,
  Exp2,
  Log2,
  Sqrt,
  Rsqrt,
  Sin,
  Cos,
  Tanh,
  // These do not.
  FullExp2,
  FullSqrt,
  FullRsqrt,
};

/// A tensor map is passed by value, and is the only parameter that is a
/// pointer.
inline constexpr uint64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;
inline constexpr size_t kMaxPrintArguments = 32;

/// Hands an op back to the lowering.
using LowerOp = llvm::function_ref<void(mlir::Operation &)>;

/// Lives as long as the lowering of one program, and emits through `b`.
class Emitter {
public:
  explicit Emitter(ThreadBuilder &b) : b(b) {}
  virtual ~Emitter() = default;

  ThreadBuilder &b;

  // The kernel.

  virtual uint64_t getMaxParameterBytes() const = 0;
  /// Marks `function` as one that the host launches.
  virtual void declareKernel(mlir::LLVM::LLVMFuncOp function, int64_t threads,
                             uint64_t parameterBytes) = 0;
  /// Each is an `i32`.
  virtual Value getThreadIndex() = 0;
  virtual Value getCtaIndex() = 0;
  virtual Value getCtaCount() = 0;
  /// What all threads do before the program's first op, and after its last.
  virtual void beginProgram(LowerOp lowerOp) {}
  virtual void endProgram() {}
  /// Lowers an op of the target's own kinds: roles and their turns, rings,
  /// queues, columns, bulk copies, dots on a matrix unit, and waits.
  virtual void lowerOwnOp(mlir::Operation &op, LowerOp lowerOp) = 0;

  // Lanes and warps.

  /// An `i32` as another lane of the warp has it.
  virtual Value shuffleWord(Value word, Shuffle kind, Value source) = 0;
  /// The same for a scalar of any type.
  Value shuffle(Value value, Shuffle kind, Value source);
  /// Whether `holds` does in any lane. Unlike a shuffle's, this result is known
  /// to be uniform, so a branch on it leaves the warp whole.
  virtual Value voteAny(Value holds) = 0;
  virtual void syncWarp() = 0;
  /// A scalar that all lanes have worked out alike, marked as such.
  virtual Value declareUniform(Value value) { return value; }
  /// A barrier for the warps of the role that computes.
  virtual void syncRole() = 0;

  // Memory. An access runs only if its `predicate` is null or holds.

  /// One access of at most 16 bytes. A load that does not run gives `other`
  /// for each element, or zeros.
  virtual Fragment load(Address address, Type element, int64_t count,
                        Value predicate, Value other = {}) = 0;
  /// Writes every CTA's copy of shared memory. With a `barrier` it does not
  /// wait, and each copy's bytes are counted there.
  virtual void store(Address address, ValueRange elements, Value predicate,
                     Value barrier = {}) = 0;
  /// Updates one element as `op` says, and gives its old bits. Null if no
  /// instruction does that to a float of this type.
  virtual Value updateAtomically(tile::AtomicOp op, Address address,
                                 Value operand, Value expected,
                                 Value predicate) = 0;
  /// Whether one instruction can add up to 16 bytes of `op`'s tile, each
  /// element atomically, and that instruction.
  virtual bool addsVectors(tile::AtomicOp op, Address address) { return false; }
  virtual void addVector(tile::AtomicOp op, Address address,
                         ValueRange elements) {}
  /// Whether these take subnormals as zero, when they add `f32`s at `address`.
  virtual bool flushesAtomicAdds(Address address) { return false; }
  /// On integers, with the order and scope of `op`. Gives what it found.
  virtual Value compareAndSwap(tile::AtomicOp op, Address address,
                               Value expected, Value desired) = 0;
  /// What an access needs around it, to be in order with those that take
  /// another path to the same memory.
  virtual void fenceBefore(tile::AccessOpInterface access) {}
  virtual void fenceAfter(tile::AccessOpInterface access) {}
  /// May find a faster way for the tiles of `op` that lie wholly inside their
  /// tensor, and leaves the others to `loadAny`.
  virtual Fragment loadTile(tile::LoadOp op,
                            llvm::function_ref<Fragment()> loadAny) {
    return loadAny();
  }
  /// Asks a cache for what will soon be loaded.
  virtual void prefetch(Address address, Value predicate) {}
  /// Move a fragment by instructions that take whole matrices. If none suits
  /// `window`, they give nothing or false, and it goes in vectors.
  virtual Fragment readMatrices(const Window &window) { return {}; }
  virtual bool writeMatrices(const Window &window, ValueRange fragment) {
    return false;
  }

  // Arithmetic.

  /// May be null for `Sin`, `Cos` and `Tanh`, which then use polynomials.
  virtual Value approximate(Approximation function, Value x) = 0;
  /// Calls what C names `name` for doubles, such as `fmod`, on any float.
  virtual Value callMathLibrary(llvm::StringRef name, ValueRange operands) = 0;
  /// From an `f64` or an integer to `f32`, or from `f32` to an integer.
  virtual Value convertTowardZero(Value value, Type to, bool isUnsigned) = 0;
  /// These three give nothing if there is no such instruction, and plain
  /// arithmetic then does the work. This takes two e4m3, in an `i16`, to
  /// `f16`s.
  virtual Fragment widenE4m3(Value bits) { return {}; }
  /// The 8-bit float nearest to an `f32`, short of infinity.
  virtual Value saturateToFp8(Value value, mlir::FloatType to) { return {}; }
  /// Two `f32`s as narrower floats, side by side in one integer.
  virtual Value narrowPair(Value low, Value high, Type to) { return {}; }
  /// Whether to add and multiply `f32`s two at a time.
  virtual bool computesPairs() { return false; }

  // Hints, which keep optimisers from spending registers. None changes a value.

  /// A copy of a scalar whose origin LLVM cannot see.
  virtual Value hide(Value value) { return value; }
  /// A copy of an `i32` whose uses not even the assembler moves above it.
  virtual Value pin(Value value) { return hide(value); }
  /// The low half of an `i64`, which LLVM cannot trace to the whole.
  virtual Value hideLowHalf(Value value) { return hide(b.resize(value, 32)); }

  // Debugging.

  virtual void failAssertion(llvm::StringRef message, llvm::StringRef file,
                             unsigned line, llvm::StringRef kernel) = 0;
  /// As `printf`, with at most `kMaxPrintArguments` of 8 bytes each.
  virtual void print(llvm::StringRef format, ValueRange arguments) = 0;

  // What only some GPUs have. No other is asked for it.

  /// With `computesPairs`: two sums of `f32`s, each rounded down.
  virtual Fragment addRoundingDown(ValueRange pair, Value addend);
  /// With asynchronous MMAs: an `i32` with a bit for each lane that has
  /// `holds`.
  virtual Value ballot(Value holds);
  /// With `runsPtx`: the user's `text`, on scalars.
  virtual Value inlineText(llvm::StringRef text, Type result,
                           ValueRange inputs);
  /// For a ring whose copies are asynchronous: starts to write `size` bytes, of
  /// which the first `bytes` are read and the rest are zeros.
  virtual void startCopy(Address from, Address to, int64_t size, Value bytes,
                         Value predicate);
  /// With clusters: blocks until `store`s have counted `bytes` on `barrier`,
  /// which is the side of a mailbox that exchange number `round` uses.
  virtual void awaitStores(Value barrier, int64_t bytes, Value round);
  /// With `reachesAllRanks`: as `load` and `store`, from an address in this
  /// rank's copy. The load combines every rank's elements.
  virtual Fragment loadFromAllRanks(tile::AccessOpInterface access,
                                    Address address, int64_t count,
                                    Value predicate);
  virtual void storeToAllRanks(tile::AccessOpInterface access, Address address,
                               ValueRange elements, Value predicate);
};

} // namespace tilec::lower

#endif // TILEC_COMPILER_LOWER_EMITTER_H
