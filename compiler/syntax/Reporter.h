/// Collects the faults in a program. They are held back as plain data, because
/// the front end tries some code more than once and keeps only the last try.
///
/// A message uses the author's names and the language's words, and it or its
/// last note says what to write instead. Pass it as a literal: a test finds
/// every call of `error` and `note`, and fails if no other test provokes it.

#ifndef TILEC_COMPILER_SYNTAX_REPORTER_H
#define TILEC_COMPILER_SYNTAX_REPORTER_H

#include "compiler/syntax/Source.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LogicalResult.h"

#include <deque>

/// A range in a message stands for its text.
template <>
struct llvm::format_provider<tilec::syntax::SourceRange> {
  static void format(const tilec::syntax::SourceRange &range,
                     raw_ostream &stream, StringRef) {
    stream << range.abbreviate();
  }
};

namespace tilec::syntax {

struct Message {
  SourceRange range;
  std::string text;
};

/// Text to write in the place of `range`.
using Edit = Message;

/// An error and its notes. It converts to a failure, to be returned.
struct Report : Message {
  std::vector<Message> notes;
  /// The calls that led to the error, innermost first.
  std::vector<Message> calls;
  /// What an editor may offer as the cure. They are made together.
  std::vector<Edit> fix = {};
  bool isFailedAssert = false;

  template <typename... Args>
  static Report error(SourceRange range, const char *format, Args &&...args) {
    return {{range, llvm::formatv(format, args...).str()}, {}, {}};
  }
  template <typename... Args>
  Report &note(SourceRange range, const char *format, Args &&...args) {
    notes.push_back({range, llvm::formatv(format, args...).str()});
    return *this;
  }

  Report &replace(SourceRange old, const llvm::Twine &text) {
    fix.push_back({old, text.str()});
    return *this;
  }
  Report &surround(SourceRange inner, const llvm::Twine &before,
                   const llvm::Twine &after) {
    return replace(inner.getStart(), before).replace(inner.getEnd(), after);
  }
  /// Appends `suffix`, such as `.index`, to the whole of `expression`.
  Report &append(SourceRange expression, const llvm::Twine &suffix);

  operator llvm::LogicalResult() const { return llvm::failure(); }
  template <typename T>
  operator llvm::FailureOr<T>() const {
    return llvm::failure();
  }
};

class Reporter {
public:
  template <typename... Args>
  Report &error(SourceRange range, const char *format, Args &&...args) {
    return add(Report::error(range, format, args...));
  }
  /// Keeps `report`, unless its place has an error already or there are too
  /// many. Either way the result takes notes.
  Report &add(Report report);

  const std::deque<Report> &getReports() const { return reports; }
  size_t size() const { return reports.size(); }
  bool isFull() const;
  /// Removes and returns the reports after the first `count`.
  std::vector<Report> takeAfter(size_t count);

private:
  std::deque<Report> reports;
  Report dropped;
};

/// The candidate that `name` is most likely a misspelling of; empty if none.
llvm::StringRef findNearest(llvm::StringRef name,
                            llvm::ArrayRef<llvm::StringRef> candidates);

/// "1 axis" or "2 axes". The plural is `one` with an "s", unless it is given.
std::string countOf(size_t count, llvm::StringRef one,
                    llvm::StringRef many = "");

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_REPORTER_H
