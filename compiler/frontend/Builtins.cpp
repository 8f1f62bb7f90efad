#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Packing.h"

#include "llvm/ADT/StringExtras.h"

#include <limits>
#include <map>

using namespace mlir;

namespace tilec::frontend {

static const std::map<StringRef, Object> &getBuiltins() {
  static const auto kBuiltins = [] {
    std::map<StringRef, Object> builtins{
        {"int", ElementType::I64},

        {"inf", std::numeric_limits<double>::infinity()},
        {"nan", std::numeric_limits<double>::quiet_NaN()}};
    for (auto [number, info] : llvm::enumerate(kElementInfo))
      builtins[info.name] = static_cast<ElementType>(number);
    for (PackedType type : kPackedTypes)
      builtins[getName(type)] = type;
    for (ArrayRef<Builtin> group :
         {getElementwiseBuiltins(), getMemoryBuiltins(), getOverlapBuiltins(),
          getPtxBuiltins(), getReductionBuiltins(), getScalarBuiltins(),
          getScanBuiltins(), getShapeBuiltins()})
      for (const Builtin &builtin : group)
        builtins[builtin.name] = &builtin;
    return builtins;
  }();
  return kBuiltins;
}

std::optional<Object> findBuiltin(StringRef name) {
  auto found = getBuiltins().find(name);
  if (found == getBuiltins().end())
    return std::nullopt;
  return found->second;
}

std::vector<StringRef> getBuiltinNames() {
  auto names = llvm::make_first_range(getBuiltins());
  return {names.begin(), names.end()};
}

ParameterList ParameterList::parse(StringRef parameters) {
  ParameterList list;
  bool isPastStar = false;
  for (StringRef parameter : llvm::split(parameters, ", ")) {
    if (parameter.consume_front("*")) {
      isPastStar = true;
      list.isVariadic = !parameter.empty();
    } else if (!parameter.empty()) {
      list.entries.push_back(
          {parameter.split('=').first, !parameter.contains('=')});
      list.positionalCount += isPastStar ? 0 : 1;
    }
  }
  return list;
}

FailureOr<std::vector<const Argument *>>
ParameterList::match(Emitter &e, StringRef function,
                     ArrayRef<Argument> arguments) const {
  auto names = llvm::map_to_vector(
      entries, [](const Entry &entry) { return entry.name; });
  std::vector<const Argument *> matched(entries.size());
  e.charge(std::ssize(entries) * std::ssize(arguments) / 64);
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    if (!argument.keyword) {
      if (position < positionalCount) {
        matched[position] = &argument;
        continue;
      }
      if (isVariadic) {
        matched.push_back(&argument);
        continue;
      }
      Report &report = e.error(
          argument.range, "'{}' takes {} by position, and this is one too many",
          function, syntax::countOf(positionalCount, "argument"));
      // A fraction is no axis.
      if (position < entries.size() &&
          !(names[position] == "axis" && argument.is<double>()))
        report
            .note({}, "if this is its '{0}', write '{0}={1}'", names[position],
                  argument.range)
            .replace(argument.range.getStart(), names[position] + "=");
      if (function == "arange")
        report.note({}, "it counts from 0; add the start to the result");
      if (function == "max" || function == "min")
        report.note({}, "to choose between two values, write '{}imum'",
                    function);
      return report;
    }
    StringRef keyword = argument.keyword.getText();
    size_t named = llvm::find(names, keyword) - names.begin();
    if (named == names.size()) {
      if (StringRef nearest = syntax::findNearest(keyword, names);
          !nearest.empty())
        return e
            .error(argument.keyword,
                   "'{}' has no parameter '{}'; did you mean '{}'?", function,
                   keyword, nearest)
            .replace(argument.keyword, nearest);
      return e.error(argument.keyword,
                     "'{}' has no parameter '{}'; it takes ({})", function,
                     keyword, llvm::join(names, ", "));
    }
    if (std::exchange(matched[named], &argument))
      return e.error(argument.keyword, "'{}' is given twice; remove one",
                     keyword);
  }
  for (auto [entry, argument] : llvm::zip(entries, matched))
    if (entry.isRequired && !argument)
      return e.error(e.site, "this call of '{}' lacks '{}'; it takes ({})",
                     function, entry.name, llvm::join(names, ", "));
  return matched;
}

} // namespace tilec::frontend
