#include "tools/tilec/lsp/Document.h"

#include "compiler/frontend/Check.h"
#include "compiler/syntax/Characters.h"
#include "tools/tilec/Bindings.h"
#include "tools/tilec/lsp/PythonKernels.h"

using mlir::MLIRContext;

namespace tilec::lsp {

/// About 40 ms, since the author is waiting.
constexpr int64_t kStepsPerKernel = 60'000;

/// Removes a character from `text`, and returns its units of UTF-16.
static int takeUnits(StringRef &text) {
  return syntax::takeCharacter(text) > 0xFFFF ? 2 : 1;
}

static protocol::Position toPosition(const syntax::SourceFile &file,
                                     uint32_t offset) {
  auto [line, column] = file.getPosition(offset);
  protocol::Position position(static_cast<int>(line) - 1, 0);
  for (StringRef rest = file.getLine(line); column > 1 && !rest.empty();
       --column)
    position.character += takeUnits(rest);
  return position;
}

protocol::Range toRange(const syntax::SourceFile &file, Offsets offsets) {
  return {toPosition(file, offsets.begin), toPosition(file, offsets.end)};
}

uint32_t toOffset(const syntax::SourceFile &file, protocol::Position position) {
  StringRef rest = file.getLine(std::max(position.line, 0) + 1U);
  if (!rest.data())
    return file.getText().size();
  for (int units = 0; units < position.character && !rest.empty();)
    units += takeUnits(rest);
  return rest.data() - file.getText().data();
}

static driver::Source load(StringRef path, const Excerpt &excerpt,
                           frontend::LoadOptions options) {
  options.opaqueNames = excerpt.opaqueNames;
  return driver::Source::fromDraft(path, excerpt.getText(), std::move(options));
}

Unit::Unit(const syntax::SourceFile &document, Excerpt given,
           frontend::LoadOptions options)
    : document(document), excerpt(std::move(given)),
      source(load(document.getName(), excerpt, std::move(options))) {}

const File *Unit::getMain() const {
  return getModules().getFiles().empty() ? nullptr
                                         : &getModules().getFiles().front();
}

const syntax::Function &Unit::getDefinition(const Signature &kernel) const {
  return *getModules().findKernel(kernel.name)->definition;
}

std::vector<const Signature *> Unit::listKernels() const {
  std::vector<const Signature *> kernels;
  for (const Signature &kernel : getModules().getSignatures())
    if (getDefinition(kernel).name.file == &getMain()->source)
      kernels.push_back(&kernel);
  return kernels;
}

Settings Unit::readSettings(const Signature &kernel) const {
  uint32_t start = excerpt.toDocument(getDefinition(kernel).extent).begin;
  StringRef comment =
      document.getLine(document.getPosition(start).line - 1).trim();
  Settings settings;
  if (!comment.consume_front("# tilec:"))
    return settings;
  comment = comment.split('#').first;
  uint32_t begin = comment.data() - document.getText().data();
  settings.place = {begin, begin + static_cast<uint32_t>(comment.size())};
  try {
    for (StringRef word : llvm::split(comment, ' ')) {
      auto [name, value] = word.split('=');
      if (!word.empty() && (name.empty() || value.empty()))
        throw Error("'" + word.str() + "' is not NAME=VALUE");
      if (!word.empty())
        settings.values.push_back({name, cli::parseValue(value)});
    }
    Binder binder(kernel);
    Call call;
    call.bind(binder, settings.values);
    settings.constants = call.getConstants();
  } catch (const Error &error) {
    settings.values.clear();
    settings.fault = error.what();
  }
  return settings;
}

ArrayRef<syntax::Report> Unit::getFaults() {
  if (faults)
    return *faults;
  std::vector<frontend::CheckRequest> requests;
  for (const Signature *kernel : listKernels())
    requests.push_back(
        {kernel->name, readSettings(*kernel).constants, kStepsPerKernel});
  MLIRContext context(MLIRContext::Threading::DISABLED);
  return faults.emplace(frontend::findFaults(context, getModules(), requests));
}

ArrayRef<Sample> Unit::getSamples() {
  if (samples)
    return *samples;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  samples.emplace();
  for (const Signature *kernel : listKernels())
    samples->push_back(findSample(context, getModules(), *kernel,
                                  readSettings(*kernel).constants));
  return *samples;
}

Document::Document(std::string uri, const std::string &path, StringRef content,
                   bool isPython, const frontend::LoadOptions &options)
    : uri(std::move(uri)), text(path, content), isPython(isPython) {
  std::vector<Excerpt> excerpts(1);
  if (isPython)
    excerpts = excerptKernels(
        text, /*isCell=*/StringRef(this->uri).contains("notebook-cell:"));
  else
    excerpts.front().copy(
        {&text, 0, static_cast<uint32_t>(text.getText().size())});
  for (Excerpt &excerpt : excerpts)
    units.emplace_back(text, std::move(excerpt), options);
}

std::optional<Cursor> findCursor(Document &document,
                                 protocol::Position position) {
  for (Unit &unit : document.units)
    if (std::optional<uint32_t> offset =
            unit.getExcerpt().fromDocument(toOffset(document.text, position));
        offset && unit.getMain())
      return Cursor{
          document, unit, *unit.getMain(),
          std::min<uint32_t>(*offset, unit.getMain()->source.getText().size())};
  return std::nullopt;
}

} // namespace tilec::lsp
