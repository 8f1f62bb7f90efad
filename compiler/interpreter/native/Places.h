#ifndef TILEC_COMPILER_INTERPRETER_NATIVE_PLACES_H
#define TILEC_COMPILER_INTERPRETER_NATIVE_PLACES_H

#include "compiler/interpreter/native/Numbers.h"

#include <vector>

namespace tilec::interpreter {

/// The operands of a `tile::AccessOpInterface`, which says what they mean.
struct Access {
  struct Dimension {
    const Word *offset, *extent;
    bool offsetIsTile;
    int64_t axis, step;
  };
  struct Axis {
    int64_t capacity;
    /// Null if the axis is full.
    const Word *length;
  };
  NumberType type;
  /// The address, then the stride of each dimension.
  const Word *memory;
  std::vector<Dimension> dimensions;
  std::vector<Axis> axes;
  /// Null if there is none.
  const Word *mask;
};

/// The element of memory that each position of an access stands for.
class Places {
public:
  /// Works the places out from the operands' present values. The result is
  /// good until the thread's next call.
  static const Places &locate(const Access &access);

  size_t getCount() const { return count; }
  /// Whether a position is within its lengths, the mask and the tensor.
  bool isLive(size_t i) const { return flags[i] == 0; }
  Word read(size_t i) const;
  void write(size_t i, Word bits) const;
  /// Writes `bits` if the element is `expected`, in one step for all processes.
  /// It must be aligned, and have 2, 4 or 8 bytes.
  bool replace(size_t i, Word expected, Word bits) const;

  /// Gives `other` (or zero, if that is null) for positions that are masked off
  /// or outside, and `padding` for those past a length.
  void load(Word *tile, const Word *other, Word padding) const;
  void store(const Word *tile) const;

private:
  enum Flag : uint8_t { Dropped = 1, PastLength = 2 };

  void addAxis(const Access &access, size_t axis);

  NumberType type;
  size_t count = 0;
  /// Addresses wrap, and mean something only at live positions.
  std::vector<Word> addresses;
  std::vector<uint8_t> flags;
};

} // namespace tilec::interpreter

#endif // TILEC_COMPILER_INTERPRETER_NATIVE_PLACES_H
