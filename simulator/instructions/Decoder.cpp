#include "simulator/instructions/Decoder.h"
#include "simulator/Text.h"

#include <algorithm>

namespace tilec::sim {
namespace {

const Type *findType(std::string_view name) {
  using enum Type::Kind;
  static const std::unordered_map<std::string_view, Type> kTypes{
      {"pred", {Predicate, 1}},
      {"b8", {Bits, 8}},
      {"b16", {Bits, 16}},
      {"b32", {Bits, 32}},
      {"b64", {Bits, 64}},
      {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}},
      {"u32", {Unsigned, 32}},
      {"u64", {Unsigned, 64}},
      {"u16x2", {Unsigned, 16, 2}},
      {"s8", {Signed, 8}},
      {"s16", {Signed, 16}},
      {"s32", {Signed, 32}},
      {"s64", {Signed, 64}},
      {"s16x2", {Signed, 16, 2}},
      {"e2m1", {Float, 4, 1, kE2M1}},
      {"e4m3", {Float, 8, 1, kE4M3}},
      {"e4m3x2", {Float, 8, 2, kE4M3}},
      {"e5m2", {Float, 8, 1, kE5M2}},
      {"e5m2x2", {Float, 8, 2, kE5M2}},
      {"f16", {Float, 16, 1, kF16}},
      {"f16x2", {Float, 16, 2, kF16}},
      {"bf16", {Float, 16, 1, kBF16}},
      {"bf16x2", {Float, 16, 2, kBF16}},
      {"tf32", {Float, 32, 1, kTF32}},
      {"f32", {Float, 32, 1, kF32}},
      {"f32x2", {Float, 32, 2, kF32}},
      {"f64", {Float, 64, 1, kF64}}};
  auto found = kTypes.find(name);
  return found == kTypes.end() ? nullptr : &found->second;
}

struct InstructionSet {
  InstructionSet() {
    addFloatInstructions(floats);
    for (auto add :
         {addIntegerInstructions, addMoveInstructions,
          addConversionInstructions, addControlInstructions,
          addCollectiveInstructions, addMemoryInstructions,
          addMultimemInstructions, addBarrierInstructions,
          addMBarrierInstructions, addCopyInstructions, addBulkCopyInstructions,
          addMmaInstructions, addWgmmaInstructions, addTensorMemoryInstructions,
          addTensorMmaInstructions, addLaunchControlInstructions})
      add(others);
  }

  /// The entry with the longest name that starts the opcode decodes it.
  Action decode(Decoder &decoder) const {
    std::string_view name = decoder.getName();
    if (auto found = floats.find(name);
        found != floats.end() && decoder.isFloat())
      return found->second(decoder);
    std::string_view key = decoder.statement.opcode;
    while (!others.contains(key)) {
      decoder.require(key != name);
      key = key.substr(0, key.rfind('.'));
    }
    for (size_t dot = name.size(); dot < key.size();) {
      size_t start = dot + 1;
      dot = key.find('.', start);
      decoder.take(key.substr(start, dot - start));
    }
    return others.at(key)(decoder);
  }

  InstructionTable floats, others;
};

} // namespace

Program::Program(const Module &module, const Function &entry,
                 const SymbolTable &symbols)
    : module(module), directives(entry.directives),
      kernel(link(module, entry, symbols)) {
  static const InstructionSet kInstructions;
  inlineConstantsIntoApproximations(kernel);
  packRegisters(kernel);
  ranks = rankStatements(kernel);
  // A path that exits steps past the last instruction.
  ranks.push_back(ranks.size());
  std::unordered_map<uint64_t, Slot> constantSlots;
  for (const Statement &statement : kernel.statements) {
    Decoder decoder(*this, constantSlots, statement);
    Instruction &instruction = code.emplace_back();
    instruction.action =
        guardMatrixRegisters(decoder, kInstructions.decode(decoder));
    decoder.finish();
    if (statement.guard)
      instruction.guard = decoder.toPredicate(*statement.guard);
    places.push_back(statement.place);
  }
  kernel.statements = std::vector<Statement>();
}

Decoder::Decoder(Program &program,
                 std::unordered_map<uint64_t, Slot> &constants,
                 const Statement &statement)
    : program(program), statement(statement), constants(constants) {
  std::string_view opcode = statement.opcode;
  size_t dot = opcode.find('.');
  name = opcode.substr(0, dot);
  while (dot != opcode.npos) {
    size_t start = dot + 1;
    dot = opcode.find('.', start);
    modifiers.push_back(opcode.substr(start, dot - start));
  }
}

void Decoder::fail(std::string_view message) const {
  program.module.fail(statement.place, message);
}

void Decoder::refuse() const {
  fail(formatText("the simulator does not know the instruction '{}'{}",
                  statement.opcode,
                  modifiers.empty() ? " with these operands" : ""));
}

bool Decoder::isFloat() const {
  for (size_t i = modifiers.size(); i-- > 0;)
    if (const Type *type = findType(modifiers[i]))
      return type->isFloat();
  return false;
}

bool Decoder::take(std::string_view modifier) {
  return takeAny({modifier}).has_value();
}

std::optional<size_t>
Decoder::takeAny(std::initializer_list<std::string_view> choices) {
  auto found = std::ranges::find_first_of(modifiers, choices);
  if (found == modifiers.end())
    return std::nullopt;
  size_t index = std::ranges::find(choices, *found) - choices.begin();
  modifiers.erase(found);
  return index;
}

size_t Decoder::takeOne(std::initializer_list<std::string_view> choices) {
  if (std::optional<size_t> index = takeAny(choices))
    return *index;
  refuse();
}

std::optional<std::string_view> Decoder::takePrefixed(std::string_view prefix) {
  for (std::string_view modifier : modifiers)
    if (modifier.starts_with(prefix) && take(modifier))
      return modifier.substr(prefix.size());
  return std::nullopt;
}

Type Decoder::takeType() {
  for (std::string_view modifier : modifiers)
    if (const Type *type = findType(modifier); type && take(modifier))
      return *type;
  refuse();
}

Space Decoder::takeSpace() {
  using enum Space;
  static constexpr std::array kSpaces{
      Global, Shared, Shared, SharedCluster, Local, Const, Param, Param, Param};
  std::optional<size_t> index =
      takeAny({"global", "shared", "shared::cta", "shared::cluster", "local",
               "const", "param", "param::entry", "param::func"});
  return index ? kSpaces[*index] : Generic;
}

std::optional<Rounding> Decoder::takeRounding() {
  if (std::optional<size_t> index = takeAny({"rn", "rz", "rm", "rp", "rna"}))
    return static_cast<Rounding>(*index);
  return std::nullopt;
}

unsigned Decoder::takeVectorLength() {
  std::optional<size_t> index = takeAny({"v2", "v4", "v8"});
  return index ? 2 << *index : 1;
}

void Decoder::takeCacheHints() {
  while (takeAny({"ca", "cg", "cs", "lu", "cv", "wb", "wt"}) ||
         takePrefixed("L1::") || takePrefixed("L2::")) {
  }
}

const Operand &Decoder::getOperand(size_t index) const {
  require(index < getOperandCount());
  return statement.operands[index];
}

Slot Decoder::makeConstant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(
      value, ~static_cast<Slot>(program.constants.size()));
  if (isNew)
    program.constants.emplace_back().fill(value);
  return entry->second;
}

Slot Decoder::toSource(const Operand &operand, Type type) {
  if (operand.kind == Operand::Kind::Register)
    return sources.emplace_back(static_cast<Slot>(operand.value));
  if (operand.kind == Operand::Kind::Double && type.isFloat())
    return makeConstant(
        type.format.encode(std::bit_cast<double>(operand.value)));
  require(operand.kind == Operand::Kind::Bits ||
          operand.kind == Operand::Kind::Double);
  return makeConstant(operand.value);
}

Slot Decoder::toResult(const Operand &operand) {
  require(operand.kind == Operand::Kind::Register);
  return results.emplace_back(static_cast<Slot>(operand.value));
}

Predicate Decoder::toPredicate(const Operand &operand) {
  return {toSource(operand), operand.isNegated};
}

Slot Decoder::getSource(size_t index, Type type) {
  return getSources(index, type, 1).front();
}

Slot Decoder::getResult(size_t index) { return getResults(index, 1).front(); }

std::vector<Slot> Decoder::getSources(size_t index, Type type, size_t count) {
  const Operand &operand = getOperand(index);
  std::vector<Slot> slots;
  if (operand.kind != Operand::Kind::List)
    slots.push_back(toSource(operand, type));
  for (const Operand &item : operand.items)
    slots.push_back(toSource(item, type));
  require(count ? slots.size() == count : !slots.empty());
  return slots;
}

std::vector<Slot> Decoder::getResults(size_t index, size_t count) {
  const Operand &operand = getOperand(index);
  std::vector<Slot> slots;
  if (operand.kind != Operand::Kind::List)
    slots.push_back(toResult(operand));
  for (const Operand &item : operand.items)
    slots.push_back(toResult(item));
  require(count ? slots.size() == count : !slots.empty());
  return slots;
}

Predicate Decoder::getPredicate(size_t index) {
  return toPredicate(getOperand(index));
}

Address Decoder::getAddress(size_t index) {
  const Operand &operand = getOperand(index);
  require(operand.kind == Operand::Kind::Address);
  const Operand &base = operand.items.front();
  return {toSource(base), getLowBits(~uint64_t{0}, base.bytes == 4 ? 32 : 64),
          operand.value};
}

uint64_t Decoder::getLiteral(size_t index) const {
  require(getOperand(index).kind == Operand::Kind::Bits);
  return getOperand(index).value;
}

} // namespace tilec::sim
