#include "compiler/syntax/Reporter.h"

#include "compiler/syntax/Limits.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace tilec::syntax {

/// Whether `text` is a name with any calls, subscripts and attributes.
static bool isPrimary(StringRef text) {
  int depth = 0;
  return !text.empty() && !isDigit(text.front()) &&
         all_of(text, [&](char each) {
           depth +=
               StringRef("([").contains(each) - StringRef(")]").contains(each);
           return depth > 0 || isAlnum(each) || !isASCII(each) ||
                  StringRef("_.)]").contains(each);
         });
}

Report &Report::append(SourceRange expression, const Twine &suffix) {
  return isPrimary(expression.getText())
             ? replace(expression.getEnd(), suffix)
             : surround(expression, "(", ")" + suffix);
}

Report &Reporter::add(Report report) {
  auto sharesPlace = [&](const Report &other) {
    return other.range == report.range;
  };
  if (isFull() || any_of(reports, sharesPlace))
    return dropped = std::move(report);
  return reports.emplace_back(std::move(report));
}

bool Reporter::isFull() const { return reports.size() >= limits::kErrors; }

std::vector<Report> Reporter::takeAfter(size_t count) {
  auto later = drop_begin(reports, count);
  std::vector<Report> taken(later.begin(), later.end());
  reports.resize(count);
  return taken;
}

/// The edit distance, where case is free and a swap of neighbours costs one.
static unsigned measureDistance(StringRef a, StringRef b, unsigned most) {
  if (a.size() == b.size()) {
    size_t at = mismatch(a, b).first - a.begin();
    if (at + 1 < a.size() && a[at] == b[at + 1] && a[at + 1] == b[at] &&
        a.substr(at + 2) == b.substr(at + 2))
      return 1;
  }
  return a.edit_distance_insensitive(b, /*AllowReplacements=*/true, most);
}

StringRef findNearest(StringRef name, ArrayRef<StringRef> candidates) {
  constexpr size_t kLongestName = 64;
  if (name.size() > kLongestName)
    return {};
  // One edit turns any single letter into any other.
  unsigned most = name.size() == 1 ? 0 : std::max<unsigned>(name.size() / 3, 1);
  StringRef nearest;
  unsigned least = most + 1;
  for (StringRef candidate : candidates) {
    unsigned distance = measureDistance(name, candidate, most + 1);
    // A letter is most often dropped, and more often added than changed.
    auto getOdds = [&](StringRef other) {
      return std::pair(other.size() != name.size(), other.size());
    };
    bool isLikelier = distance == least && !nearest.empty() &&
                      getOdds(candidate) > getOdds(nearest);
    if ((distance < least || isLikelier) && candidate != name) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string countOf(size_t count, StringRef one, StringRef many) {
  if (count == 1)
    return formatv("1 {}", one);
  return formatv("{} {}", count, many.empty() ? one.str() + "s" : many.str());
}

} // namespace tilec::syntax
