#include "tools/tilec/lsp/Definitions.h"
#include "tools/tilec/lsp/Features.h"

#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace tilec::lsp {

using syntax::Report;

static bool leadsTo(const File *file, const syntax::SourceFile *sought,
                    SmallPtrSetImpl<const File *> &seen) {
  return file && seen.insert(file).second &&
         (&file->source == sought ||
          any_of(file->imports, [&](const auto &import) {
            return leadsTo(import.second, sought, seen);
          }));
}

/// An error in another file shows at the call or the import that leads there.
static SourceRange findAnchor(const File &main, const Report &report) {
  if (report.range.file == &main.source)
    return report.range;
  for (const syntax::Message &call : report.calls)
    if (call.range.file == &main.source)
      return call.range;
  SmallPtrSet<const File *, 8> seen{&main};
  for (const syntax::Stmt *statement : main.tree.body)
    if (auto found = main.imports.find(dyn_cast<syntax::ImportStmt>(statement));
        found != main.imports.end() &&
        leadsTo(found->second, report.range.file, seen))
      return found->first->getPathRange();
  return {};
}

static json::Object makeDiagnostic(protocol::Range range, StringRef message) {
  return json::Object{
      {"range", range},
      {"severity", static_cast<int>(protocol::DiagnosticSeverity::Error)},
      {"source", "tilec"},
      {"message", json::fixUTF8(message)}};
}

namespace {

struct Fault {
  Unit &unit;
  const Report &report;
  Offsets place;
};

} // namespace

static std::vector<Fault> listFaults(Document &document) {
  std::vector<Fault> faults;
  for (Unit &unit : document.units)
    for (const Report &report : unit.getFaults()) {
      SourceRange anchor =
          unit.getMain() ? findAnchor(*unit.getMain(), report) : SourceRange();
      Offsets place = anchor ? unit.getExcerpt().toDocument(anchor) : Offsets{};
      // Python's kernels may share a helper.
      auto isSame = [&](const Fault &other) {
        return other.place.begin == place.begin &&
               other.report.text == report.text;
      };
      auto holdsIt = [&](Offsets line) { return line.contains(place.begin); };
      if (none_of(faults, isSame) &&
          none_of(unit.getExcerpt().foreignLines, holdsIt))
        faults.push_back({unit, report, place});
    }
  return faults;
}

static json::Object describe(const Workspace &workspace,
                             const Document &document, const Fault &fault) {
  const auto &[unit, report, place] = fault;
  std::string message = report.text;
  json::Array related;
  auto relate = [&](const syntax::Message &other) {
    if (std::optional<Place> found =
            workspace.locate(document, unit, other.range))
      related.push_back(json::Object{{"location", *found},
                                     {"message", json::fixUTF8(other.text)}});
  };
  if (report.range && report.range.file != &unit.getMain()->source) {
    auto [file, position] = report.range.file->getOrigin(report.range.begin);
    message = formatv("{0}:{1}: {2}", sys::path::filename(file), position.line,
                      message);
    relate(report);
  }
  for_each(report.calls, relate);
  for (const syntax::Message &note : report.notes) {
    message += "\nnote: " + note.text;
    relate(note);
  }
  json::Object diagnostic =
      makeDiagnostic(toRange(document.text, place), message);
  diagnostic["relatedInformation"] = std::move(related);
  return diagnostic;
}

json::Array listDiagnostics(const Workspace &workspace, Document &document) {
  json::Array diagnostics;
  for (const Fault &fault : listFaults(document))
    diagnostics.push_back(describe(workspace, document, fault));
  for (const Unit &unit : document.units)
    for (const Signature *kernel : unit.listKernels())
      if (Settings settings = unit.readSettings(*kernel);
          !settings.fault.empty())
        diagnostics.push_back(makeDiagnostic(
            toRange(document.text, settings.place), settings.fault));
  return diagnostics;
}

/// Shows the text that the edits, which are in order, make of what they span.
static std::string entitle(ArrayRef<syntax::Edit> edits) {
  if (edits.size() == 1 && edits.front().text.empty())
    return "Remove it";
  std::string text = edits.front().text;
  for (auto [before, edit] : zip(edits, edits.drop_front()))
    text += before.range.getEnd().through(edit.range.getStart()).abbreviate() +
            edit.text;
  bool isInsertion = edits.size() == 1 && edits.front().range.getText().empty();
  return formatv("{0} '{1}'", isInsertion ? "Add" : "Write",
                 StringRef(text).trim());
}

/// The fix, as edits of the document. None if it lies elsewhere.
static std::vector<syntax::Edit> placeFix(const Document &document,
                                          const Fault &fault) {
  static const Regex kAddedName("(^|\\()([a-z][a-z0-9]*)[()]");
  const Excerpt &excerpt = fault.unit.getExcerpt();
  std::vector<syntax::Edit> edits;
  for (auto [old, text] : fault.report.fix) {
    if (old.file != &fault.unit.getMain()->source)
      return {};
    if (SmallVector<StringRef> parts; kAddedName.match(text, &parts))
      text.insert(parts[2].data() - text.data(), excerpt.languagePrefix);
    auto [begin, end] = excerpt.toDocument(old);
    edits.push_back({{&document.text, begin, end}, text});
  }
  return edits;
}

/// A fix is a guess, made where the error is met. This tries it: what it writes
/// must have no error of its own, and must add none to the syntax.
static bool cures(const Workspace &workspace, Document &document,
                  ArrayRef<syntax::Edit> edits) {
  std::string text = document.text.getText().str();
  for (const auto &[old, replacement] : reverse(edits))
    text.replace(old.begin, old.end - old.begin, replacement);
  uint32_t begin = edits.front().range.begin,
           end = edits.back().range.end + text.size() -
                 document.text.getText().size();
  Document fixed(document.uri, document.text.getName().str(), text,
                 document.isPython, workspace.getOptions());
  return all_of(zip(document.units, fixed.units),
                [](const auto &units) {
                  return std::get<1>(units).getModules().getFaults().size() <=
                         std::get<0>(units).getModules().getFaults().size();
                }) &&
         none_of(listFaults(fixed), [&](const Fault &fault) {
           return begin <= fault.place.begin && fault.place.begin < end &&
                  fault.place.end <= end;
         });
}

json::Array listFixes(const Workspace &workspace, Document &document,
                      protocol::Range range) {
  json::Array actions;
  for (const Fault &fault : listFaults(document)) {
    const File *main = fault.unit.getMain();
    protocol::Range own = toRange(document.text, fault.place);
    if (own.end.line < range.start.line || range.end.line < own.start.line ||
        !main || fault.report.range.file != &main->source)
      continue;
    auto offer = [&](StringRef title, json::Array edits) {
      actions.push_back(json::Object{
          {"title", title.str()},
          {"kind", protocol::CodeAction::kQuickFix},
          {"diagnostics", json::Array{describe(workspace, document, fault)}},
          {"edit",
           json::Object{
               {"changes", json::Object{{document.uri, std::move(edits)}}}}}});
    };
    Cursor cursor{document, fault.unit, *main, fault.report.range.begin};
    const syntax::Occurrence *use =
        cursor.getNames().findOccurrence(cursor.offset);
    if (!document.isPython && use && use->range == fault.report.range &&
        !use->symbol && use->kind == syntax::Occurrence::Kind::Name &&
        !frontend::findWord(use->range.getText()))
      for (const frontend::LibraryModule &module :
           frontend::getLibraryModules())
        for (const syntax::Function *function : module.functions)
          if (StringRef name = function->name.getText();
              name == use->range.getText())
            offer(formatv("Import '{0}' from std.{1}", name, module.name).str(),
                  json::Array{makeImport(cursor, module.name, name)});

    std::vector<syntax::Edit> edits = placeFix(document, fault);
    if (edits.empty() || !cures(workspace, document, edits))
      continue;
    json::Array changes;
    for (const auto &[old, text] : edits)
      changes.push_back(protocol::TextEdit{
          toRange(document.text, {old.begin, old.end}), text});
    offer(entitle(edits), std::move(changes));
  }
  return actions;
}

} // namespace tilec::lsp
