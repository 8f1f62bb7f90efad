#ifndef TILEC_SIMULATOR_INSTRUCTIONS_DECODER_H
#define TILEC_SIMULATOR_INSTRUCTIONS_DECODER_H

#include "simulator/FloatFormat.h"
#include "simulator/Warp.h"

#include <initializer_list>
#include <unordered_map>

namespace tilec::sim {

struct Type {
  enum class Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float };
  Kind kind = Kind::Bits;
  /// Of one element; `f16x2` has 2 elements of 16 bits.
  uint8_t bits = 0;
  uint8_t count = 1;
  FloatFormat format{};

  bool isPredicate() const { return kind == Kind::Predicate; }
  bool isSigned() const { return kind == Kind::Signed; }
  bool isFloat() const { return kind == Kind::Float; }
  unsigned getBytes() const { return bits * count / 8; }
  /// The value in the low bits of `raw`, with its sign if it has one.
  uint64_t extend(uint64_t raw) const {
    return isSigned() && count == 1 ? extendSign(raw, bits)
                                    : getLowBits(raw, bits * count);
  }
};

/// `[base + offset]`.
struct Address {
  Slot base = 0;
  /// Of the register's width.
  uint64_t mask = 0;
  uint64_t offset = 0;

  uint64_t get(const Warp &warp, unsigned lane) const {
    return (warp[base][lane] + offset) & mask;
  }
};

/// Hands out the parts of one statement. Whatever a decoding function does not
/// take or cannot get makes the instruction unknown.
class Decoder {
public:
  Decoder(Program &program, std::unordered_map<uint64_t, Slot> &constants,
          const Statement &statement);

  /// The opcode up to its first dot.
  std::string_view getName() const { return name; }
  /// Whether the last type among the modifiers is a float.
  bool isFloat() const;

  bool take(std::string_view modifier);
  /// Takes the first modifier that is among `choices`, and returns its index.
  std::optional<size_t>
  takeAny(std::initializer_list<std::string_view> choices);
  size_t takeOne(std::initializer_list<std::string_view> choices);
  /// Takes a modifier that starts with `prefix`, and returns its other part.
  std::optional<std::string_view> takePrefixed(std::string_view prefix);
  Type takeType();
  Space takeSpace();
  std::optional<Rounding> takeRounding();
  /// The 4 of `.v4`, or 1.
  unsigned takeVectorLength();
  /// Takes the modifiers that only steer caches.
  void takeCacheHints();

  size_t getOperandCount() const { return statement.operands.size(); }
  const Operand &getOperand(size_t index) const;
  /// `type` matters only to floating-point literals.
  Slot getSource(size_t index, Type type = {});
  Slot getResult(size_t index);
  /// These take one operand or a list, and refuse any other `count` if given.
  std::vector<Slot> getSources(size_t index, Type type = {}, size_t count = 0);
  std::vector<Slot> getResults(size_t index, size_t count = 0);
  Predicate getPredicate(size_t index);
  Address getAddress(size_t index);
  uint64_t getLiteral(size_t index) const;
  Slot toSource(const Operand &operand, Type type = {});
  Predicate toPredicate(const Operand &operand);
  Slot makeConstant(uint64_t value);

  void require(bool condition) const {
    if (!condition)
      refuse();
  }
  [[noreturn]] void refuse() const;
  [[noreturn]] void fail(std::string_view message) const;
  /// Refuses the instruction if modifiers are left.
  void finish() const { require(modifiers.empty()); }

  Program &program;
  const Statement &statement;
  /// All that have been handed out.
  std::vector<Slot> sources, results;

private:
  Slot toResult(const Operand &operand);

  std::unordered_map<uint64_t, Slot> &constants;
  std::string_view name;
  std::vector<std::string_view> modifiers;
};

using Decode = Action (*)(Decoder &);
/// By name, or by the first words of the opcode where those tell families
/// apart, as in `cp.async.bulk`.
using InstructionTable = std::unordered_map<std::string_view, Decode>;

void addIntegerInstructions(InstructionTable &table);
/// These go by the names of integer ones, so they need a table of their own.
void addFloatInstructions(InstructionTable &table);
void addMoveInstructions(InstructionTable &table);
void addConversionInstructions(InstructionTable &table);
void addControlInstructions(InstructionTable &table);
void addCollectiveInstructions(InstructionTable &table);
void addMemoryInstructions(InstructionTable &table);
void addMultimemInstructions(InstructionTable &table);
void addBarrierInstructions(InstructionTable &table);
void addMBarrierInstructions(InstructionTable &table);
void addCopyInstructions(InstructionTable &table);
void addBulkCopyInstructions(InstructionTable &table);
void addMmaInstructions(InstructionTable &table);
void addWgmmaInstructions(InstructionTable &table);
void addTensorMemoryInstructions(InstructionTable &table);
void addTensorMmaInstructions(InstructionTable &table);
void addLaunchControlInstructions(InstructionTable &table);

/// Adds to an ordinary instruction the checks of the WGMMA registers it names.
Action guardMatrixRegisters(const Decoder &decoder, Action action);

inline void doNothing(Warp &, LaneMask) {}

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_INSTRUCTIONS_DECODER_H
