// What a complete call says of the variant that it needs.

#include "runtime/kernel/Call.h"

#include <algorithm>
#include <cstring>

namespace tilec {

using Kind = Parameter::Kind;

std::optional<Constant> toConstant(const ArgumentValue &value) {
  return std::visit(
      []<typename T>(const T &held) -> std::optional<Constant> {
        if constexpr (std::is_same_v<T, std::string_view>)
          return std::string(held);
        else if constexpr (std::is_same_v<T, None> ||
                           std::is_same_v<T, TensorView> ||
                           std::is_same_v<T, TensorList> ||
                           std::is_same_v<T, uint64_t>)
          return std::nullopt;
        else
          return held;
      },
      value);
}

bool Call::findOverlap() const {
  if (!binder->lists.empty())
    return findOverlapWithLists();
  for (int i : binder->writables) {
    if (!getTensor(i))
      continue;
    if (bindings[i].overlapsItself)
      return true;
    for (int j : binder->tensors)
      if (j != i && getTensor(j) &&
          std::max(bindings[i].begin, bindings[j].begin) <
              std::min(bindings[i].end, bindings[j].end))
        return true;
  }
  return false;
}

void Call::deriveKey() {
  // The overlap bit, then a kind and a word for each parameter, then the
  // strings.
  constexpr size_t kEntryBytes = 1 + sizeof(uint64_t);
  key.resize(1 + kEntryBytes * binder->keyed.size());
  key[0] = mayOverlap ? 1 : 0;
  size_t at = 1;
  for (int i : binder->keyed) {
    Binding &binding = bindings[i];
    if (!binding.bound)
      binding.value = None{};
    uint64_t word = 0;
    if (auto *tensor = std::get_if<TensorView>(&binding.value);
        tensor || std::holds_alternative<TensorList>(binding.value)) {
      const TensorFacts &facts = binding.facts =
          tensor ? deriveFacts(*tensor) : deriveListFacts(i);
      word = (facts.unitDim + 1) << 8 | facts.alignment << 2 |
             facts.wholeRows << 1 | facts.mappable;
    } else {
      word = fingerprint(binding.value);
    }
    key[at] = static_cast<char>(binding.value.index());
    std::memcpy(&key[at + 1], &word, sizeof word);
    at += kEntryBytes;
    if (const auto *text = std::get_if<std::string_view>(&binding.value))
      key += *text;
  }
}

std::map<std::string, Constant> Call::getConstants() const {
  std::map<std::string, Constant> constants;
  for (int i = 0; i < getCount(); ++i) {
    const Parameter &declared = getParameter(i);
    if (isBound(i) &&
        (declared.kind == Kind::Const || declared.kind == Kind::Type))
      if (std::optional<Constant> constant = toConstant(bindings[i].value))
        constants.emplace(declared.name, std::move(*constant));
  }
  return constants;
}

Specialization Call::getSpecialization() const {
  Specialization specialization{getConstants(), {}, mayOverlap};
  for (int i : binder->tensors)
    if (isPresent(i))
      specialization.tensors.emplace(getParameter(i).name, bindings[i].facts);
  return specialization;
}

} // namespace tilec
