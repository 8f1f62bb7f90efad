#include "tools/tilec/lsp/Definitions.h"
#include "tools/tilec/lsp/Features.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;

namespace tilec::lsp {

using syntax::Occurrence;
using syntax::Symbol;

static std::string quote(const Twine &code) {
  return ("```python\n" + code + "\n```").str();
}

static std::string describe(const Callee &callee) {
  return quote(callee.formatLabel()) + "\n\n" + callee.summary;
}

/// The smallest expression round the cursor that has a value, and for a
/// function's name the call of it.
static SourceRange findExpression(const Cursor &cursor, uint32_t leastEnd) {
  SourceRange best;
  for (const Sample &sample : cursor.unit.getSamples())
    for (auto [begin, end] : make_first_range(sample.observations))
      if (begin <= cursor.offset && end >= leastEnd &&
          (!best || end - begin < best.end - best.begin))
        best = {&cursor.file.source, begin, end};
  return best;
}

/// A line for each value that `range` has had, and the sample that gave it.
static std::string describeValues(const Cursor &cursor, SourceRange range) {
  SmallVector<std::string> lines;
  StringSet<> shown;
  for (auto [sample, kernel] :
       zip_equal(cursor.unit.getSamples(), cursor.unit.listKernels())) {
    auto found = sample.observations.find({range.begin, range.end});
    if (found == sample.observations.end())
      continue;
    std::string choices =
        formatChoices(*kernel, sample.specialization.constants);
    for (const Observation &seen : found->second)
      if (shown.insert(seen.text).second)
        lines.push_back(
            formatv("`{0}` is {1}{2}.", range.abbreviate(), seen.text,
                    choices.empty() ? "" : ", with `" + choices + "`"));
  }
  return join(lines, "\n\n");
}

/// The last place up to the cursor where `symbol` has a value.
static std::pair<SourceRange, const Observation *>
findLastUse(const Cursor &cursor, const Symbol &symbol) {
  for (const Occurrence &use : reverse(cursor.getNames().getOccurrences()))
    if (use.symbol == &symbol && use.range.begin <= cursor.offset)
      for (const Sample &sample : cursor.unit.getSamples())
        if (auto found =
                sample.observations.find({use.range.begin, use.range.end});
            found != sample.observations.end())
          return {use.range, &found->second.front()};
  return {};
}

const Observation *findLastValue(const Cursor &cursor, const Symbol &symbol) {
  return findLastUse(cursor, symbol).second;
}

/// What the text alone says of it.
static std::string describeDeclaration(const Definition &definition) {
  const Symbol &symbol = *definition.symbol;
  StringRef name = symbol.name.getText();
  if (const syntax::Function *function = symbol.getFunction())
    return describe(Callee(*function));
  if (symbol.kind == Symbol::Kind::Parameter)
    return quote(formatParameter(
        *std::ranges::find(symbol.owner->parameters, symbol.name,
                           &syntax::Function::Parameter::name)));
  if (symbol.kind == Symbol::Kind::Implied)
    return formatv("`{0}` takes its value from the tensors that are passed.",
                   name);
  if (!symbol.owner && definition.file->names)
    if (auto found = definition.file->names->variables.find(name);
        found != definition.file->names->variables.end() &&
        !found->second.object.isUnknown())
      return formatv("`{0}` is {1}.", name,
                     frontend::describe(found->second.object));
  return "";
}

/// The member whose name the cursor is on, and that name.
static std::pair<const frontend::Word *, SourceRange>
findMember(const Cursor &cursor) {
  StringRef text = cursor.file.source.getText();
  uint32_t begin = cursor.offset, end = cursor.offset;
  while (begin > 0 && isAlpha(text[begin - 1]))
    --begin;
  while (end < text.size() && isAlpha(text[end]))
    ++end;
  SourceRange name{&cursor.file.source, begin, end};
  return {text.take_front(begin).ends_with(".")
              ? frontend::findMember(name.getText())
              : nullptr,
          name};
}

json::Value hover(const Cursor &cursor) {
  const Occurrence *use = cursor.getNames().findOccurrence(cursor.offset);
  if (use && use->range.end == cursor.offset &&
      cursor.file.source.getText()[cursor.offset] != '\n')
    use = nullptr;
  auto [word, range] = findMember(cursor);
  Definition definition;
  if (use) {
    range = use->range;
    definition = findDefinition(cursor.file, *use);
    word = use->symbol || use->kind != Occurrence::Kind::Name
               ? nullptr
               : frontend::findWord(range.getText());
    // In Python, this may be another name for a built-in.
    if (cursor.document.isPython && range.getText().starts_with("tilec_"))
      word = frontend::findWord(
          range.getText().drop_front(StringRef("tilec_").size()));
  }

  SmallVector<std::string> parts;
  if (word || definition)
    parts.push_back(word ? describe(Callee(*word))
                         : describeDeclaration(definition));
  if (word || definition.getFunction()) {
    bool isCalled =
        cursor.file.source.getText().substr(range.end).starts_with("(");
    bool isOwnName = definition && definition.symbol->name == range;
    if (!isOwnName && (isCalled || (word && word->isMember())))
      parts.push_back(
          describeValues(cursor, findExpression(cursor, range.end + isCalled)));
  } else if (use) {
    if (use->kind == Occurrence::Kind::Name && use->symbol &&
        use->symbol->owner)
      parts.push_back(
          describeValues(cursor, findLastUse(cursor, *use->symbol).first));
  } else {
    range = findExpression(cursor, cursor.offset + 1);
    parts.push_back(describeValues(cursor, range));
  }
  erase(parts, "");
  if (parts.empty())
    return nullptr;
  protocol::Hover result(cursor.toRange(range));
  result.contents.value = join(parts, "\n\n");
  return result;
}

} // namespace tilec::lsp
