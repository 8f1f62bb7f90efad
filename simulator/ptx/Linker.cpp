#include "simulator/AddressMap.h"
#include "simulator/Text.h"
#include "simulator/ptx/Kernel.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

namespace tilec::sim {
namespace {

std::optional<Preset> findSpecialRegister(std::string_view name) {
  using enum Preset::Kind;
  static const std::map<std::string_view, Preset::Kind> kKinds{
      {"%tid", Thread},
      {"%ntid", Threads},
      {"%laneid", Lane},
      {"%warpid", Warp},
      {"%ctaid", Cta},
      {"%nctaid", Ctas},
      {"%clusterid", Cluster},
      {"%nclusterid", Clusters},
      {"%cluster_ctaid", Rank},
      {"%cluster_ctarank", Rank},
      {"%cluster_nctaid", ClusterSize},
      {"%cluster_nctarank", ClusterSize},
      {"%smid", Processor},
      {"%nsmid", Processors},
      {"%lanemask_eq", LanesEqual},
      {"%lanemask_lt", LanesBelow},
      {"%lanemask_le", LanesUpTo},
      {"%lanemask_gt", LanesAbove},
      {"%lanemask_ge", LanesFrom},
      {"%dynamic_smem_size", DynamicSharedBytes}};
  if (name == "WARP_SZ")
    return Preset{Constant, kWarpSize};
  auto found = kKinds.find(name.substr(0, name.find('.')));
  if (found == kKinds.end())
    return std::nullopt;
  Preset::Kind kind = found->second;
  // Launches are one-dimensional.
  if (name.ends_with(".y") || name.ends_with(".z"))
    return Preset{Constant, kind == Threads || kind == Ctas ||
                                kind == Clusters || kind == ClusterSize};
  return Preset{kind};
}

Operand makeOperand(Operand::Kind kind, uint64_t value, uint32_t bytes = 0) {
  Operand operand;
  operand.kind = kind;
  operand.value = value;
  operand.bytes = bytes;
  return operand;
}

class Linker {
public:
  Linker(const Module &module, const SymbolTable &symbols)
      : module(module), symbols(symbols) {}

  Kernel link(const Function &entry) {
    for (const Variable &variable : module.variables)
      moduleVariables[variable.name] = &variable;
    Scope scope;
    for (const Variable &parameter : entry.parameters) {
      uint32_t offset = alignUp(kernel.parameterBytes, parameter.alignment);
      kernel.parameters.push_back(
          {offset, static_cast<uint32_t>(parameter.bytes)});
      kernel.parameterBytes = offset + parameter.bytes;
      scope.names[parameter.name] = makeOperand(Operand::Kind::Bits, offset);
    }
    linkBlock(entry.body, scope);
    kernel.statements.push_back({"exit", {}, {}, place});

    for (Statement &statement : kernel.statements)
      if (isBranch(statement))
        resolveLabels(statement.operands.back());
    kernel.dynamicSharedStart = alignUp(sharedEnd, dynamicAlignment);
    return std::move(kernel);
  }

private:
  static constexpr size_t kMaxStatements = 1 << 22;
  static constexpr uint32_t kMaxRegisters = 1 << 24;
  static constexpr uint32_t kMaxLocalBytes = 512 << 10;

  struct Scope {
    const Scope *parent = nullptr;
    std::unordered_map<std::string_view, Operand> names;
    /// The first register of each `%r<8>`, and their number.
    std::unordered_map<std::string_view, std::pair<Operand, uint32_t>> ranges;
  };

  struct Call {
    const Function *function;
    Operand returnLabel;
  };

  Operand makeLabel() {
    labels.push_back(0);
    return makeOperand(Operand::Kind::Bits, labels.size() - 1);
  }

  void resolveLabels(Operand &operand) {
    if (operand.kind == Operand::Kind::Bits) {
      if (operand.value >= labels.size())
        module.fail(place, "a branch in this kernel names no label");
      operand.value = labels[operand.value];
    }
    for (Operand &item : operand.items)
      resolveLabels(item);
  }

  Operand makeRegisters(uint32_t count, uint32_t bytes) {
    Operand first =
        makeOperand(Operand::Kind::Register, kernel.registers, bytes);
    kernel.registers += count;
    if (kernel.registers > kMaxRegisters)
      module.fail(place, "the kernel declares too many registers");
    return first;
  }

  Operand makePreset(Preset preset) {
    Operand operand = makeRegisters(1, 4);
    preset.slot = static_cast<Slot>(operand.value);
    kernel.presets.push_back(preset);
    return operand;
  }

  Operand allocateShared(const Variable &variable) {
    if (variable.isExternal) {
      dynamicAlignment = std::max(dynamicAlignment, variable.alignment);
      return makePreset({Preset::Kind::DynamicShared});
    }
    uint32_t start = alignUp(sharedEnd, variable.alignment);
    sharedEnd = start + variable.bytes;
    if (sharedEnd > kSharedStart + kMaxSharedBytes)
      module.fail(place, "the kernel declares too much shared memory");
    return makePreset({Preset::Kind::StaticShared, start});
  }

  Operand allocateLocal(const Variable &variable) {
    uint32_t start = alignUp(localEnd, variable.alignment);
    localEnd = start + variable.bytes;
    if (localEnd > kMaxLocalBytes)
      module.fail(place, "the kernel declares too much local memory");
    kernel.localBytes = std::max(kernel.localBytes, localEnd);
    return makeOperand(Operand::Kind::Bits, variable.space == Space::Param
                                                ? kCallParameter + start
                                                : start);
  }

  void declare(const Variable &variable, Scope &scope) {
    if (variable.registers)
      scope.ranges[variable.name] = {
          makeRegisters(variable.registers, variable.elementBytes),
          variable.registers};
    else if (variable.space == Space::Register)
      scope.names[variable.name] = makeRegisters(1, variable.elementBytes);
    else if (variable.space == Space::Shared)
      scope.names[variable.name] = allocateShared(variable);
    else if (variable.space == Space::Local || variable.space == Space::Param)
      scope.names[variable.name] = allocateLocal(variable);
    else
      module.fail(place, formatText("the simulator needs '{}' to be declared "
                                    "outside the function",
                                    variable.name));
  }

  std::optional<Operand> findInScopes(std::string_view name,
                                      const Scope &innermost) {
    size_t digits = name.find_last_not_of("0123456789") + 1;
    uint32_t index = kMaxRegisters;
    std::from_chars(name.data() + digits, name.data() + name.size(), index);
    for (const Scope *scope = &innermost; scope; scope = scope->parent) {
      if (auto range = scope->ranges.find(name.substr(0, digits));
          range != scope->ranges.end() && index < range->second.second) {
        Operand operand = range->second.first;
        operand.value += index;
        return operand;
      }
      if (auto found = scope->names.find(name); found != scope->names.end())
        return found->second;
    }
    return std::nullopt;
  }

  std::optional<Operand> findInModule(std::string_view name) {
    if (auto found = symbols.find(name); found != symbols.end())
      return makeOperand(Operand::Kind::Bits, found->second);
    if (auto found = presets.find(name); found != presets.end())
      return found->second;
    if (auto found = moduleVariables.find(name);
        found != moduleVariables.end() && found->second->space == Space::Shared)
      return presets[name] = allocateShared(*found->second);
    if (std::optional<Preset> preset = findSpecialRegister(name))
      return presets[name] = makePreset(*preset);
    return std::nullopt;
  }

  Operand resolveName(const Operand &operand, const Scope &scope) {
    std::string_view name = operand.name;
    if (name == "_")
      return makeOperand(Operand::Kind::Register, 0);
    std::optional<Operand> found = findInScopes(name, scope);
    if (!found)
      found = findInModule(name);
    if (!found &&
        (name == "%clock" || name == "%clock64" || name == "%globaltimer"))
      return operand;
    if (!found)
      module.fail(place, formatText("'{}' is not declared", name));
    found->isNegated = operand.isNegated;
    if (found->kind == Operand::Kind::Bits) {
      found->value += operand.value;
    } else if (operand.value) {
      // `shared + 16`: a shared address is only known when the CTA starts.
      Operand sum = makeRegisters(1, found->bytes);
      kernel.statements.push_back(
          {"add.u64",
           {},
           {sum, *found, makeOperand(Operand::Kind::Bits, operand.value)},
           place});
      return sum;
    }
    return *found;
  }

  void resolve(Operand &operand, const Scope &scope) {
    if (operand.kind == Operand::Kind::Name)
      operand = resolveName(operand, scope);
    else
      for (Operand &item : operand.items)
        resolve(item, scope);
  }

  void bind(const std::vector<Variable> &parameters, const Operand *arguments,
            Scope &scope) {
    if (parameters.size() != (arguments ? arguments->items.size() : 0))
      module.fail(place, "the call does not match its function");
    for (size_t i = 0; i < parameters.size(); ++i)
      scope.names[parameters[i].name] = arguments->items[i];
  }

  void linkCall(Statement call, const Scope &scope) {
    std::vector<Operand> &operands = call.operands;
    size_t callee =
        !operands.empty() && operands[0].kind == Operand::Kind::List;
    if (callee >= operands.size())
      module.fail(place, "the call names no function");
    for (size_t i = 0; i < operands.size(); ++i)
      if (i != callee)
        resolve(operands[i], scope);
    auto found = module.functions.find(operands[callee].name);
    if (found == module.functions.end())
      return kernel.statements.push_back(std::move(call));

    const Function &function = found->second;
    if (std::ranges::count(calls, &function, &Call::function))
      module.fail(place, "the simulator does not run recursive calls");
    Scope parameters;
    bind(function.results, callee ? operands.data() : nullptr, parameters);
    bind(function.parameters,
         callee + 1 < operands.size() ? &operands[callee + 1] : nullptr,
         parameters);
    Operand end = makeLabel();
    if (call.guard) {
      call.guard->isNegated = !call.guard->isNegated;
      kernel.statements.push_back({"bra", call.guard, {end}, place});
    }
    calls.push_back({&function, end});
    linkBlock(function.body, parameters);
    calls.pop_back();
    labels[end.value] = kernel.statements.size();
  }

  void linkStatement(Statement statement, const Scope &scope) {
    // Library functions have no lines of their own, so they take the caller's.
    if (!statement.place.source.line && !calls.empty())
      statement.place.source = place.source;
    place = statement.place;
    if (kernel.statements.size() > kMaxStatements)
      module.fail(place, "the kernel is too long to simulate");
    if (statement.guard)
      resolve(*statement.guard, scope);

    std::string_view name =
        statement.opcode.substr(0, statement.opcode.find('.'));
    if (name == "call")
      return linkCall(std::move(statement), scope);
    for (Operand &operand : statement.operands)
      resolve(operand, scope);
    if (name == "ret" && calls.empty()) {
      statement.opcode = "exit";
    } else if (name == "ret") {
      statement.opcode = "bra";
      statement.operands = {calls.back().returnLabel};
    }
    kernel.statements.push_back(std::move(statement));
  }

  void linkBlock(const Block &block, const Scope &parent) {
    Scope scope;
    scope.parent = &parent;
    uint32_t outerLocalEnd = localEnd;
    for (const Variable &variable : block.variables)
      declare(variable, scope);
    for (std::string_view label : block.labels)
      scope.names[label] = makeLabel();
    for (const auto &[name, targets] : block.branchTargets) {
      Operand list = makeOperand(Operand::Kind::List, 0);
      list.items = targets;
      resolve(list, scope);
      scope.names[name] = list;
    }
    for (auto [kind, index] : block.items) {
      if (kind == Block::Item::Kind::Statement)
        linkStatement(block.statements[index], scope);
      else if (kind == Block::Item::Kind::Block)
        linkBlock(block.blocks[index], scope);
      else
        labels[scope.names[block.labels[index]].value] =
            kernel.statements.size();
    }
    localEnd = outerLocalEnd;
  }

  const Module &module;
  const SymbolTable &symbols;
  Kernel kernel;
  std::map<std::string_view, const Variable *> moduleVariables;
  std::map<std::string_view, Operand> presets;
  /// The statement that each label stands before.
  std::vector<uint32_t> labels;
  std::vector<Call> calls;
  /// Of the statement linked last.
  Place place;
  uint32_t localEnd = 0;
  uint32_t sharedEnd = kSharedStart;
  uint32_t dynamicAlignment = 1;
};

} // namespace

Kernel link(const Module &module, const Function &entry,
            const SymbolTable &symbols) {
  return Linker(module, symbols).link(entry);
}

} // namespace tilec::sim
