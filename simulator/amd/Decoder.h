#ifndef TILEC_SIMULATOR_AMD_DECODER_H
#define TILEC_SIMULATOR_AMD_DECODER_H

#include "simulator/amd/Wave.h"

#include <initializer_list>
#include <unordered_map>

namespace tilec::sim::amd {

/// Executes one instruction, even if `exec` is empty.
using Operation = std::function<void(Wave &)>;

/// A source as it is written in `-|v1|` or `sext(v1)`.
struct ModifiedSource {
  Source source;
  bool isNegated = false;
  bool isAbsolute = false;
  bool extendsSign = false;
};

/// Hands out the parts of one line, and its operands in order. Whatever a
/// decoding function does not take or cannot get makes the instruction unknown.
class Decoder {
public:
  Decoder(const Assembly &assembly, const Entry &entry, const Line &line);

  /// The opcode without its encoding, such as `_e64` or `_dpp`.
  std::string_view getName() const { return name; }
  bool hasEncoding(std::string_view suffix) const {
    return line.opcode.substr(name.size()) == suffix;
  }
  /// The words of the name between its underscores.
  const std::vector<std::string_view> &getWords() const { return words; }
  bool hasWord(std::string_view word) const;
  bool isPacked() const { return getName().starts_with("v_pk_"); }
  /// The type that a word names, counting from the last.
  Number getType(size_t fromEnd = 0) const;

  /// Whether this load gives a loop of compare-and-swaps its first guess. LLVM
  /// makes that an ordinary load, since a stale value only costs a turn.
  bool isFirstGuess() const;

  size_t getOperandsLeft() const { return line.operands.size() - next; }
  /// The text of the next operand.
  std::string_view peek(size_t ahead = 0) const;
  std::string_view takeText();
  /// Takes the next operand if it is `off`.
  bool takeOff();
  int64_t takeInteger();
  uint32_t takeLabel();
  /// `count` registers, which the instruction reads or writes.
  Registers readVector(unsigned count) {
    return take(count, true, footprint.reads);
  }
  Registers writeVector(unsigned count) {
    return take(count, true, footprint.writes);
  }
  Registers readScalar(unsigned count) {
    return take(count, false, footprint.reads);
  }
  Registers writeScalar(unsigned count) {
    return take(count, false, footprint.writes);
  }
  /// Registers of either kind, or a constant.
  ModifiedSource takeModifiedSource(const Number &type, unsigned count);
  Source takeSource(const Number &type, unsigned count);
  Source takeSource(const Number &type) {
    return takeSource(type, type.getRegisters());
  }
  Source takeScalarSource(const Number &type);

  bool take(std::string_view modifier);
  /// The value in `modifier:value` or `modifier(value)`.
  std::optional<std::string_view> takeValue(std::string_view modifier);
  std::optional<int64_t> takeNumber(std::string_view modifier);
  /// A list such as `[1,0,1]`, each in `width` bits, the first lowest.
  std::optional<unsigned> takeList(std::string_view modifier,
                                   unsigned width = 1);

  void require(bool condition) const {
    if (!condition)
      refuse();
  }
  void requireChip(Chip only) const;
  [[noreturn]] void refuse() const;
  [[noreturn]] void fail(std::string_view message) const;
  /// Refuses the instruction if operands or modifiers are left.
  void finish() const { require(!getOperandsLeft() && modifiers.empty()); }

  const Chip chip;
  Footprint footprint;

private:
  Registers take(unsigned count, bool isVector, std::vector<Registers> &uses);
  std::optional<Registers> parseRegisters(std::string_view text) const;
  uint32_t parseAddress(std::string_view text) const;
  uint64_t parseConstant(std::string_view text, const Number &type) const;

  const Assembly &assembly;
  const Entry &entry;
  const Line &line;
  std::string_view name;
  std::vector<std::string_view> words, modifiers;
  size_t next = 0;
};

using Decode = std::function<Operation(Decoder &)>;

/// Decoding functions, by the names of their instructions.
class InstructionTable {
public:
  /// `pattern` may have choices, as in `v_{min,max}_{i,u}32`.
  void add(const std::string &pattern, const Decode &decode);
  /// The same for instructions that gfx942 lacks.
  void addToGfx950(const std::string &pattern, const Decode &decode);
  const Decode *find(std::string_view name) const;

private:
  std::unordered_map<std::string, Decode> decoders;
};

void addScalarInstructions(InstructionTable &table);
void addControlInstructions(InstructionTable &table);
void addIntegerInstructions(InstructionTable &table);
void addFloatInstructions(InstructionTable &table);
void addDivisionInstructions(InstructionTable &table);
void addCompareInstructions(InstructionTable &table);
void addConversionInstructions(InstructionTable &table);
void addExchangeInstructions(InstructionTable &table);
void addLdsInstructions(InstructionTable &table);
void addGlobalInstructions(InstructionTable &table);
void addMfmaInstructions(InstructionTable &table);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_DECODER_H
