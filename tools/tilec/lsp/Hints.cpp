#include "tools/tilec/lsp/Hints.h"

#include "compiler/driver/Targets.h"
#include "compiler/explain/Explain.h"

#include "llvm/Support/Regex.h"

using namespace llvm;

namespace tilec::lsp {

json::Value toJSON(const Hint &hint) {
  return json::Object{{"kind", static_cast<int>(hint.kind)},
                      {"line", hint.line},
                      {"brief", json::fixUTF8(hint.brief)},
                      {"text", json::fixUTF8(hint.text)}};
}

bool fromJSON(const json::Value &value, Hint &hint, json::Path path) {
  json::ObjectMapper mapper(value, path);
  int kind = 0;
  bool isWhole =
      mapper && mapper.map("kind", kind) && mapper.map("line", hint.line) &&
      mapper.map("brief", hint.brief) && mapper.map("text", hint.text);
  hint.kind = static_cast<Hint::Kind>(kind);
  return isWhole;
}

namespace {

class KernelHints {
public:
  KernelHints(Document &document, Unit &unit, const Signature &kernel,
              function_ref<void(const Hint &)> take)
      : cursor{document, unit, *unit.getMain(), 0}, kernel(kernel),
        head(cursor.toRange(unit.getDefinition(kernel).name).start.line),
        take(take) {}

  void compile(const Sample &sample, const Machine &machine) const;
  void excuse(StringRef why) const {
    take({Hint::Kind::Fact, head, "no hints",
          (why + "\nA comment such as '# tilec: T=f16 D=128', right above the "
                 "kernel, gives it values.")
              .str()});
  }

private:
  /// Empty for a line of another file.
  std::optional<int> findLine(StringRef file, unsigned line) const;
  void addCliffs(StringRef advice, StringRef assumed) const;

  Cursor cursor;
  const Signature &kernel;
  int head;
  function_ref<void(const Hint &)> take;
};

} // namespace

std::optional<int> KernelHints::findLine(StringRef file, unsigned line) const {
  const syntax::SourceFile &source = cursor.file.source;
  std::optional<syntax::Position> found =
      source.findPosition({file, {line, 1}});
  if (!found)
    return std::nullopt;
  uint32_t offset =
      source.getLine(found->line).ltrim().data() - source.getText().data();
  return cursor.toRange({&source, offset, offset}).start.line;
}

/// ptxas's come out of the compiler as text, so all are read from that.
void KernelHints::addCliffs(StringRef advice, StringRef assumed) const {
  static const Regex kHeading("^(.+):([0-9]+):[0-9]+: (remark|warning): (.*)$");
  for (StringRef line : split(advice, '\n')) {
    SmallVector<StringRef> parts;
    unsigned number = 0;
    if (!kHeading.match(line, &parts) || parts[2].getAsInteger(10, number))
      continue;
    std::optional<int> own = findLine(parts[1], number);
    take({parts[3] == "remark" ? Hint::Kind::Remark : Hint::Kind::Warning,
          own.value_or(head), parts[3] == "remark" ? "could be faster" : "slow",
          ((own ? parts[4] : line) + assumed).str()});
  }
}

void KernelHints::compile(const Sample &sample, const Machine &machine) const {
  std::vector<NamedValue> values = cursor.unit.readSettings(kernel).values;
  std::vector<int> present;
  for (auto [index, parameter] : enumerate(kernel.parameters)) {
    if (parameter.optional &&
        sample.specialization.tensors.contains(parameter.name))
      present.push_back(static_cast<int>(index));
    // What has defaults is left to them, or to the tuner.
    auto found = sample.specialization.constants.find(parameter.name);
    if (found != sample.specialization.constants.end() &&
        parameter.defaults.empty() &&
        !is_contained(map_range(values, std::mem_fn(&NamedValue::name)),
                      parameter.name))
      values.push_back(
          {parameter.name,
           std::visit([](const auto &value) { return ArgumentValue(value); },
                      found->second)});
  }
  Binder binder(kernel);
  Call call;
  call.bind(binder, values);
  call.completeForCompiling(/*overlaps=*/false, present);
  driver::CompileOptions options;
  options.backend.target = &driver::getTarget(machine.target);
  tuning::Tuner tuner(
      {cursor.unit.getSource(), kernel, call.getSpecialization(), options},
      std::string(machine.name), machine.processors);
  explain::Report report = explain::makeReport(tuner, call);

  std::string choices = formatChoices(
      kernel,
      tuner.getSubject().with(tuner.pick(call)).specialization.constants);
  std::string text = report.title, assumed;
  for (const explain::Fact &fact : report.call) {
    text += formatv("\n{0}: {1}", fact.topic, fact.text);
    if (fact.topic == "assumed")
      assumed = "\nassumed: " + fact.text;
  }
  take({Hint::Kind::Fact, head,
        StringRef(choices + " on " + StringRef(machine.name).upper())
            .ltrim()
            .str(),
        text});
  for (const explain::GridReport &grid : report.grids)
    for (const explain::Instruction &each : grid.instructions)
      if (std::optional<int> line = findLine(each.file, each.line))
        take({Hint::Kind::Fact, *line, each.brief, each.text});
  for (const std::string &advice : report.advice)
    addCliffs(advice, assumed);
}

void findHints(Document &document, const Machine &machine,
               function_ref<void(const Hint &)> take) {
  for (Unit &unit : document.units)
    for (auto [sample, kernel] :
         zip_equal(unit.getSamples(), unit.listKernels())) {
      KernelHints hints(document, unit, *kernel, take);
      try {
        if (sample.isWhole)
          hints.compile(sample, machine);
        else if (unit.getFaults().empty())
          hints.excuse("The kernel depends on a value that is not known.");
      } catch (const Error &error) {
        hints.excuse(error.what());
      }
    }
}

/// The line without its indentation.
static protocol::Range getLineRange(const Document &document, int line) {
  StringRef text = document.text.getLine(line + 1).trim();
  uint32_t begin = text.data() - document.text.getText().data();
  return toRange(document.text,
                 {begin, begin + static_cast<uint32_t>(text.size())});
}

json::Array formatInlays(const Document &document, ArrayRef<Hint> hints,
                         protocol::Range range) {
  std::map<int, std::pair<SetVector<StringRef>, SetVector<StringRef>>> lines;
  for (const Hint &hint : hints)
    if (range.start.line <= hint.line && hint.line <= range.end.line) {
      lines[hint.line].first.insert(hint.brief);
      lines[hint.line].second.insert(hint.text);
    }
  json::Array inlays;
  for (const auto &[line, texts] : lines)
    inlays.push_back(
        json::Object{{"position", getLineRange(document, line).end},
                     {"label", join(texts.first, "; ")},
                     {"tooltip", join(texts.second, "\n")},
                     {"paddingLeft", true}});
  return inlays;
}

json::Array formatCliffs(const Document &document, ArrayRef<Hint> hints) {
  using protocol::DiagnosticSeverity;
  json::Array diagnostics;
  for (const Hint &hint : hints) {
    protocol::Diagnostic cliff;
    cliff.range = getLineRange(document, hint.line);
    cliff.severity = hint.kind == Hint::Kind::Warning
                         ? DiagnosticSeverity::Warning
                         : DiagnosticSeverity::Hint;
    cliff.source = "tilec";
    cliff.message = hint.text;
    if (hint.kind != Hint::Kind::Fact)
      diagnostics.push_back(cliff);
  }
  return diagnostics;
}

} // namespace tilec::lsp
