// A call checks its lists one position at a time, as it would single tensors.

#include "runtime/kernel/Call.h"
#include "runtime/kernel/Extents.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilec {

void Call::bindLength(int list) {
  Binding &length = bindings[getSignature().find(kLength)];
  auto count = std::ssize(bindings[list].members);
  if (!length.bound) {
    length.bound = true;
    length.value = count;
    length.source = list;
  } else if (int64_t wanted = std::get<int64_t>(length.value);
             wanted != count) {
    throw ArgumentError(
        fmt::format("'{}' has the length {}, but {} {}; a kernel's lists have "
                    "one length",
                    getParameter(list).name, count,
                    length.source < 0
                        ? std::string(kLength) + " is"
                        : "'" + getParameter(length.source).name + "' has",
                    wanted),
        list);
  }
}

void Call::visit(int position) {
  visited = position;
  for (int i : binder->lists)
    if (isPresent(i))
      bindings[i].value = bindings[i].members[position];
  if (std::cmp_greater_equal(position, positions.size()))
    return;
  for (const auto &[extent, binding] : positions[position].extents)
    bindings[extent] = binding;
  if (positions[position].leading)
    leading = positions[position].leading;
}

void Call::leave() {
  for (int i : binder->lists)
    if (isPresent(i))
      bindings[i].value = TensorList();
  if (std::cmp_less(visited, positions.size())) {
    for (const auto &[extent, binding] : positions[visited].extents)
      bindings[extent].bound = false;
    if (positions[visited].leading)
      leading.reset();
  }
  visited = -1;
}

void Call::inferFromLists() {
  size_t length = 0;
  for (int i : binder->lists) {
    if (isPresent(i)) {
      bindLength(i);
      length = bindings[i].members.size();
    }
  }
  for (int position = 0; std::cmp_less(position, length); ++position) {
    visit(position);
    for (int i : binder->lists) {
      if (isPresent(i)) {
        inferFrom(i);
        bindings[i].members[position] = *getTensor(i);
      }
    }
    Position &implied = positions.emplace_back();
    for (int i = 0; i < getCount(); ++i) {
      if (!binder->annotations[i].isPerMember || !isBound(i))
        continue;
      // One that the caller has given holds at every position.
      if (bindings[i].source >= 0)
        implied.extents.emplace_back(i, bindings[i]);
      if (getParameter(i).name == kLeading)
        implied.leading = leading;
    }
    leave();
  }
}

void Call::checkListExpressions() {
  for (int position = 0; position < std::ssize(positions); ++position) {
    visit(position);
    for (int i : binder->lists)
      checkExpressions(i);
    leave();
  }
}

std::vector<TensorView> Call::describeAll(int parameter) const {
  constexpr int64_t kMostUnseen = 1 << 16;
  if (!getParameter(parameter).isList)
    return {describe(parameter)};
  int named = getSignature().find(kLength);
  if (!isBound(named) ||
      getExtent(named) > std::max(kMostUnseen, std::ssize(positions)))
    throw ArgumentError(
        fmt::format("no list says how long '{}' is; pass it, or a length of up "
                    "to {}, as in {}=3",
                    getParameter(parameter).name, kMostUnseen, kLength),
        parameter, ArgumentError::Fault::Type);
  std::vector<TensorView> members;
  Call visitor = *this;
  for (int position = 0; position < getExtent(named); ++position) {
    visitor.visit(position);
    members.push_back(visitor.describe(parameter));
    visitor.leave();
  }
  return members;
}

void Call::bindLargestMembers() {
  const Position *largest = nullptr;
  double most = -1;
  for (const Position &position : positions) {
    double size = 1;
    for (const auto &[extent, binding] : position.extents)
      size *= static_cast<double>(std::get<int64_t>(binding.value));
    if (size > most) {
      most = size;
      largest = &position;
    }
  }
  if (largest)
    for (const auto &[extent, binding] : largest->extents)
      bindings[extent] = binding;
}

/// One variant runs all the members, so it may rely only on what they share.
TensorFacts Call::deriveListFacts(int list) {
  TensorFacts general{.alignment = getInfo(getElementType(list)).bytes};
  std::optional<TensorFacts> shared;
  for (TensorView &member : bindings[list].members) {
    TensorFacts own = deriveFacts(member), known = shared.value_or(own);
    shared =
        own.unitDim != known.unitDim
            ? general
            : TensorFacts{own.unitDim, std::min(own.alignment, known.alignment),
                          own.wholeRows && known.wholeRows,
                          own.mappable && known.mappable};
  }
  return shared.value_or(general);
}

/// Lists are too long to compare in pairs, so this sweeps up through memory.
bool Call::findOverlapWithLists() const {
  struct Reach {
    uint64_t begin, end;
    bool isWritten;
  };
  thread_local std::vector<Reach> reaches;
  reaches.clear();
  for (int i : binder->tensors) {
    bool isWritten = getParameter(i).isWritable();
    for (const TensorView &tensor : getTensors(i)) {
      if (isWritten && mayOverlapItself(tensor))
        return true;
      if (auto [begin, end] = getFootprint(tensor).value_or(Footprint());
          begin < end)
        reaches.push_back(
            {tensor.address + begin, tensor.address + end, isWritten});
    }
  }
  std::ranges::sort(reaches, {}, &Reach::begin);
  uint64_t anyEnd = 0, writtenEnd = 0;
  for (auto [begin, end, isWritten] : reaches) {
    if (begin < (isWritten ? anyEnd : writtenEnd))
      return true;
    anyEnd = std::max(anyEnd, end);
    writtenEnd = isWritten ? end : writtenEnd;
  }
  return false;
}

} // namespace tilec
