#include "simulator/ptx/Kernel.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tilec::sim {
namespace {

template <typename Visit>
void visitRegisters(Operand &operand, Visit &&visit) {
  if (operand.kind == Operand::Kind::Register)
    visit(operand.value);
  for (Operand &item : operand.items)
    visitRegisters(item, visit);
}

/// Visits the first operand, where results are, last.
template <typename Visit>
void visitRegisters(Statement &statement, Visit &&visit) {
  if (statement.guard)
    visitRegisters(*statement.guard, [&](uint64_t &r) { visit(r, false); });
  // These only read their first operand.
  bool overwrites = !statement.guard && !statement.opcode.starts_with("bar") &&
                    !isBranch(statement) &&
                    !statement.opcode.starts_with("nanosleep") &&
                    !statement.opcode.starts_with("tcgen05.dealloc");
  for (size_t i = statement.operands.size(); i-- > 0;) {
    Operand &operand = statement.operands[i];
    bool isResult =
        i == 0 && overwrites && operand.kind != Operand::Kind::Address;
    visitRegisters(operand, [&](uint64_t &r) { visit(r, isResult); });
  }
}

std::vector<uint32_t> getTargets(const Statement &statement) {
  std::vector<uint32_t> targets;
  if (!isBranch(statement))
    return targets;
  const Operand &last = statement.operands.back();
  if (last.kind == Operand::Kind::Bits)
    targets.push_back(last.value);
  for (const Operand &item : last.items)
    if (item.kind == Operand::Kind::Bits)
      targets.push_back(item.value);
  return targets;
}

struct Interval {
  uint32_t first = std::numeric_limits<uint32_t>::max();
  uint32_t last = 0;
  bool startsWithWrite = false;

  bool isEmpty() const { return first > last; }
};

/// From each register's first mention to its last, widened to the loops that
/// may carry its value.
std::vector<Interval> findLifetimes(Kernel &kernel) {
  uint32_t size = kernel.statements.size();
  std::vector<Interval> lifetimes(kernel.registers);
  std::vector<uint32_t> entries(size), loopEnd(size), loopStart(size);
  std::iota(loopEnd.begin(), loopEnd.end(), 0);
  for (uint32_t i = 0; i < size; ++i) {
    visitRegisters(kernel.statements[i], [&](uint64_t r, bool isResult) {
      if (lifetimes[r].isEmpty())
        lifetimes[r] = {i, i, isResult};
      lifetimes[r].last = i;
    });
    for (uint32_t target : getTargets(kernel.statements[i])) {
      entries[target] = 1;
      loopEnd[target] = std::max(loopEnd[target], i);
    }
  }
  std::partial_sum(entries.begin(), entries.end(), entries.begin());
  // Loops that overlap count as one.
  for (uint32_t start = 0; start < size;) {
    uint32_t end = start;
    for (uint32_t i = start; i <= end; ++i)
      end = std::max(end, loopEnd[i]);
    std::fill(&loopStart[start], &loopStart[end] + 1, start);
    std::fill(&loopEnd[start], &loopEnd[end] + 1, end);
    start = end + 1;
  }
  for (Interval &lifetime : lifetimes)
    if (!lifetime.isEmpty() &&
        !(lifetime.startsWithWrite &&
          entries[lifetime.first] == entries[lifetime.last]))
      lifetime = {loopStart[lifetime.first], loopEnd[lifetime.last]};
  return lifetimes;
}

/// The registers that WGMMAs name, and all joined to them by copies.
std::vector<uint32_t> findMatrixRegisters(Kernel &kernel) {
  std::vector<uint32_t> found;
  std::vector<bool> isFound(kernel.registers);
  auto add = [&](uint64_t r) {
    if (r && !isFound[r])
      found.push_back(r);
    isFound[r] = true;
  };
  std::multimap<uint32_t, uint32_t> copies;
  for (Statement &statement : kernel.statements) {
    if (statement.opcode.starts_with("wgmma.mma_async")) {
      for (Operand &operand : statement.operands)
        if (operand.kind == Operand::Kind::List)
          visitRegisters(operand, add);
    } else if (isRegisterCopy(statement)) {
      copies.emplace(statement.operands[0].value, statement.operands[1].value);
      copies.emplace(statement.operands[1].value, statement.operands[0].value);
    }
  }
  for (size_t done = 0; done < found.size();)
    for (auto [copy, end] = copies.equal_range(found[done++]); copy != end;
         ++copy)
      add(copy->second);
  return found;
}

} // namespace

bool isBranch(const Statement &statement) {
  return (statement.opcode.starts_with("bra") ||
          statement.opcode.starts_with("brx")) &&
         !statement.operands.empty();
}

bool isRegisterCopy(const Statement &statement) {
  return statement.opcode.starts_with("mov.") &&
         statement.operands.size() == 2 &&
         statement.operands[0].kind == Operand::Kind::Register &&
         statement.operands[1].kind == Operand::Kind::Register;
}

bool isApproximation(const Statement &statement) {
  return statement.opcode.find(".approx") != std::string_view::npos ||
         statement.opcode.starts_with("div.full");
}

void inlineConstantsIntoApproximations(Kernel &kernel) {
  std::vector<uint32_t> writes(kernel.registers);
  std::vector<const Operand *> literals(kernel.registers);
  for (Statement &statement : kernel.statements) {
    std::vector<Operand> &operands = statement.operands;
    if (operands.empty())
      continue;
    visitRegisters(operands[0], [&](uint64_t r) { ++writes[r]; });
    if (statement.opcode.starts_with("mov.") && operands.size() == 2 &&
        operands[0].kind == Operand::Kind::Register &&
        (operands[1].kind == Operand::Kind::Bits ||
         operands[1].kind == Operand::Kind::Double))
      literals[operands[0].value] = &operands[1];
  }
  for (Statement &statement : kernel.statements) {
    if (!isApproximation(statement) || statement.operands.empty())
      continue;
    Operand &last = statement.operands.back();
    if (last.kind == Operand::Kind::Register && writes[last.value] == 1 &&
        literals[last.value])
      last = *literals[last.value];
  }
}

void packRegisters(Kernel &kernel) {
  std::vector<uint32_t> numbers(kernel.registers);
  uint32_t count = 1;
  for (uint32_t r : findMatrixRegisters(kernel))
    numbers[r] = count++;
  kernel.lastMatrixRegister = count - 1;
  for (Preset &preset : kernel.presets) {
    if (!numbers[preset.slot])
      numbers[preset.slot] = count++;
    preset.slot = static_cast<Slot>(numbers[preset.slot]);
  }

  std::vector<Interval> lifetimes = findLifetimes(kernel);
  std::vector<std::vector<uint32_t>> born(kernel.statements.size()),
      dead(kernel.statements.size());
  for (uint32_t r = 1; r < kernel.registers; ++r) {
    if (!numbers[r] && !lifetimes[r].isEmpty()) {
      born[lifetimes[r].first].push_back(r);
      dead[lifetimes[r].last].push_back(r);
    }
  }
  std::vector<uint32_t> unused;
  for (size_t i = 0; i < kernel.statements.size(); ++i) {
    for (uint32_t r : born[i]) {
      if (unused.empty())
        unused.push_back(count++);
      numbers[r] = unused.back();
      unused.pop_back();
    }
    for (uint32_t r : dead[i])
      unused.push_back(numbers[r]);
    visitRegisters(kernel.statements[i],
                   [&](uint64_t &r, bool) { r = numbers[r]; });
  }
  kernel.registers = count;
}

std::vector<uint32_t> rankStatements(const Kernel &kernel) {
  // Reverse post-order. Searching the farthest successor first ranks a loop's
  // exit after its body.
  uint32_t next = kernel.statements.size();
  std::vector<uint32_t> ranks(next);
  std::vector<bool> isSeen(next);
  std::vector<std::pair<uint32_t, bool>> stack{{0, false}};
  while (!stack.empty()) {
    auto [index, isFinished] = stack.back();
    stack.pop_back();
    if (isFinished)
      ranks[index] = --next;
    if (isSeen[index])
      continue;
    isSeen[index] = true;
    stack.emplace_back(index, true);
    const Statement &statement = kernel.statements[index];
    std::vector<uint32_t> successors = getTargets(statement);
    if (statement.guard || (successors.empty() && statement.opcode != "exit"))
      successors.push_back(index + 1);
    std::ranges::sort(successors);
    for (uint32_t successor : successors)
      stack.emplace_back(successor, false);
  }
  return ranks;
}

} // namespace tilec::sim
