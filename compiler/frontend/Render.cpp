#include "compiler/frontend/Render.h"

#include "compiler/syntax/Characters.h"
#include "compiler/syntax/Limits.h"
#include "dialects/tile/UserError.h"

#include "llvm/Support/Unicode.h"

using namespace mlir;

namespace tilec::frontend {

using syntax::Position;

Location getLocation(MLIRContext &context, syntax::SourceRange range) {
  if (!range)
    return UnknownLoc::get(&context);
  auto [file, begin] = range.file->getOrigin(range.begin);
  Position end = range.file->getOrigin(range.end).position;
  return FileLineColRange::get(&context, file, begin.line, begin.column,
                               end.line, end.column);
}

LogicalResult emitReports(MLIRContext &context,
                          ArrayRef<syntax::Report> reports) {
  for (const syntax::Report &report : reports) {
    InFlightDiagnostic diagnostic =
        tile::emitUserError(getLocation(context, report.range), report.text);
    for (const syntax::Message &note :
         llvm::concat<const syntax::Message>(report.calls, report.notes))
      diagnostic.attachNote(getLocation(context, note.range)) << note.text;
    if (&report - reports.data() + 1 == limits::kErrors)
      diagnostic.attachNote(UnknownLoc::get(&context))
          << "stopping here, after " << limits::kErrors << " errors";
  }
  return success(reports.empty());
}

/// Writes `line`, and under it marks the characters from `begin` up to `end`,
/// which count from 0. Of a long line only the part around `begin` is shown.
static void writeExcerpt(raw_ostream &out, StringRef line, size_t begin,
                         size_t end) {
  constexpr size_t kWidest = 160, kTabWidth = 4;
  size_t first = begin > kWidest * 3 / 4 ? begin - (kWidest / 2) : 0;
  std::string shown = first > 0 ? "..." : "", marks(shown.size(), ' ');
  for (size_t column = 0; !line.empty() && column < first + kWidest; ++column) {
    char32_t character = syntax::takeCharacter(line);
    if (column < first)
      continue;
    std::string text;
    syntax::appendCharacter(text, character);
    int width = llvm::sys::unicode::columnWidthUTF8(text);
    // Control characters must not reach the terminal.
    if (width < 0) {
      text = std::string(character == '\t' ? kTabWidth : 1, ' ');
      width = static_cast<int>(text.size());
    }
    shown += text;
    if (column < end)
      marks.append(column == begin ? std::max(width, 1) : width,
                   column < begin ? ' ' : '~');
  }
  size_t caret = marks.find('~');
  marks.replace(std::min(caret, marks.size()), 1, "^");
  out << shown << (line.empty() ? "\n" : "...\n") << marks << '\n';
}

static void writeExcerpt(raw_ostream &out, FileLineColRange place,
                         ArrayRef<const syntax::SourceFile *> files) {
  for (const syntax::SourceFile *file : files) {
    std::optional<Position> start = file->findPosition(
        {place.getFilename(), {place.getStartLine(), place.getStartColumn()}});
    if (!start)
      continue;
    size_t begin = std::max(start->column, 1U) - 1;
    size_t width = std::max(place.getEndColumn(), place.getStartColumn() + 1) -
                   place.getStartColumn();
    return writeExcerpt(out, file->getLine(start->line), begin,
                        place.getEndLine() > place.getStartLine()
                            ? StringRef::npos
                            : begin + width);
  }
}

static StringRef getSeverityName(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Note:
    return "note";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Remark:
    return "remark";
  default:
    return "error";
  }
}

std::string renderDiagnostic(const Diagnostic &diagnostic,
                             ArrayRef<const syntax::SourceFile *> files) {
  std::string text;
  llvm::raw_string_ostream out(text);
  auto place = diagnostic.getLocation()->findInstanceOf<FileLineColRange>();
  if (place)
    out << place.getFilename().getValue() << ':' << place.getStartLine() << ':'
        << place.getStartColumn() << ": ";
  out << getSeverityName(diagnostic.getSeverity()) << ": " << diagnostic
      << '\n';
  if (place)
    writeExcerpt(out, place, files);
  for (const Diagnostic &note : diagnostic.getNotes())
    out << renderDiagnostic(note, files);
  return text;
}

} // namespace tilec::frontend
