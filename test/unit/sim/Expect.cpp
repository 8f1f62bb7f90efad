#include "test/unit/sim/Expect.h"

#include "tilec/Error.h"

#include <cstring>

namespace tilec::sim {

std::string getReport(const Snippet &snippet, const Options &options) try {
  snippet.run(*createSimulator(options));
  return "";
} catch (const Error &error) {
  return error.what();
}

testing::AssertionResult reports(const Snippet &snippet,
                                 std::string_view part) {
  using enum Completion;
  for (const Options &options : std::initializer_list<Options>{
           {Early}, {Late}, {Seeded, 1}, {Seeded, 2}, {Seeded, 3}}) {
    std::string report = getReport(snippet, options);
    if (part.empty() ? !report.empty() : report.find(part) == report.npos)
      return testing::AssertionFailure()
             << "order " << static_cast<int>(options.completion) << ", seed "
             << options.seed << ": " << (report.empty() ? "no report" : report);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult isClean(const Snippet &snippet) {
  return reports(snippet, "");
}

Snippet edit(Snippet snippet, std::string_view text,
             std::string_view replacement) {
  snippet.body.replace(snippet.body.find(text), text.size(), replacement);
  return snippet;
}

std::vector<uint32_t> getWords(const Snippet &snippet, size_t count,
                               const Options &options) {
  std::vector<uint32_t> words(count);
  std::memcpy(words.data(), snippet.run(*createSimulator(options)).data(),
              count * sizeof(uint32_t));
  return words;
}

} // namespace tilec::sim
