#ifndef TILEC_SIMULATOR_PTX_SYNTAX_H
#define TILEC_SIMULATOR_PTX_SYNTAX_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilec::sim {

enum class Space : uint8_t {
  Generic,
  Register,
  Param,
  Local,
  Const,
  Global,
  Shared,
  SharedCluster
};

struct Operand {
  enum class Kind : uint8_t {
    /// `name`, plus the offset `value`. Linking replaces all but `_` and the
    /// names of built-in functions and clocks.
    Name,
    /// An integer, the bits of a `0f` literal, or a linked label.
    Bits,
    /// The bits of a `0d` or decimal literal.
    Double,
    /// `value` numbers it. Only linking makes these.
    Register,
    /// `{a, b}`, `(a, b)` or `a|b`.
    List,
    /// `[items + value]`.
    Address
  };
  Kind kind = Kind::Bits;
  /// Written after `!`.
  bool isNegated = false;
  /// Written in `generic(...)`, in an initialiser.
  bool isGeneric = false;
  /// Of a register; 0 for a predicate.
  uint8_t bytes = 0;
  uint64_t value = 0;
  std::string_view name;
  std::vector<Operand> items;
};

struct Variable {
  std::string_view name;
  Space space = Space::Register;
  bool isExternal = false;
  /// 0 for a predicate.
  uint32_t elementBytes = 0;
  uint32_t alignment = 1;
  uint64_t bytes = 0;
  /// The 8 of `%r<8>`; 0 for a single name.
  uint32_t registers = 0;
  std::vector<Operand> initializer;
};

struct SourcePlace {
  uint32_t file = 0;
  /// 0 where it is not known.
  uint32_t line = 0;
  uint32_t column = 0;

  bool operator==(const SourcePlace &) const = default;
};

/// Where a statement stands in the PTX, and what it was compiled from.
struct Place {
  uint32_t ptxLine = 0;
  SourcePlace source;
  SourcePlace inlinedAt;
};

struct Statement {
  std::string_view opcode;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Place place;
};

/// The inside of a pair of braces.
struct Block {
  struct Item {
    enum class Kind : uint8_t { Statement, Label, Block };
    Kind kind;
    /// Into the vector of that kind.
    size_t index;
  };
  std::vector<Item> items;
  std::vector<Statement> statements;
  std::vector<std::string_view> labels;
  std::vector<Block> blocks;
  std::vector<Variable> variables;
  std::map<std::string_view, std::vector<Operand>> branchTargets;
};

struct Function {
  bool isEntry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// Such as `.reqntid`, each with the product of its numbers.
  std::map<std::string_view, uint32_t> directives;
  Block body;
};

/// A parsed PTX file. It points into the text, which must outlive it.
struct Module {
  std::string_view text;
  /// What reports call the text.
  std::string_view language = "PTX";
  std::map<uint32_t, std::string> files;
  std::vector<Variable> variables;
  /// Those that have a body.
  std::map<std::string_view, Function> functions;

  /// One entry of a report: the source line and the PTX line under a message.
  std::string describe(const Place &place, std::string_view severity,
                       std::string_view message) const;
  [[noreturn]] void fail(const Place &place, std::string_view message) const;
};

Module parseModule(std::string_view text);

} // namespace tilec::sim

#endif // TILEC_SIMULATOR_PTX_SYNTAX_H
