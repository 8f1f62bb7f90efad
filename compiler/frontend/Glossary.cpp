#include "compiler/frontend/Glossary.h"

#include "compiler/frontend/ModuleSet.h"
#include "compiler/syntax/Parser.h"

using namespace mlir;

namespace tilec::frontend {

using Kind = Word::Kind;

/// Those that are no values, and so not in the table of built-ins.
static std::vector<Word> listSyntax() {
  return {
      {Kind::Form, "grid",
       "*axes, warps=None, stages=None, cluster=None, persistent=None",
       "Heads a loop whose iterations are work items, which run on the GPU in "
       "parallel and in any order. An axis is a count or a `tiles`. The "
       "keywords override the compiler's schedule."},
      {Kind::Form, "tune", "*candidates",
       "The default of a `const` parameter: candidates, of which the compiler "
       "picks one unless the caller pins it."},
      {Kind::TensorAnnotation,
       "Tensor",
       {},
       "`Tensor[T, M, N]` is a read-only tensor with any strides: its element "
       "type, then an extent for each dimension. A first `...` takes any "
       "leading dimensions, which the kernel sees as one."},
      {Kind::TensorAnnotation,
       "Out",
       {},
       "`Out[T, M, N]` is a result. If the caller leaves it out, it is "
       "allocated and returned, and reads as zeros wherever the kernel has not "
       "stored."},
      {Kind::TensorAnnotation,
       "InOut",
       {},
       "`InOut[T, M, N]` is a tensor that is read and written. The caller must "
       "pass it."},
      {Kind::TensorAnnotation,
       "Peers",
       {},
       "`Peers[T, M, N]` is a tensor that every rank has and all can reach. "
       "Its first index is the rank."},
      {Kind::Annotation,
       "list",
       {},
       "`list[InOut[T, N]]` takes any count of tensors. An extent that only "
       "lists use may differ from one position to the next."},
      {Kind::Annotation,
       "const",
       {},
       "A compile-time parameter: an integer, a float, a bool, a string or an "
       "element type."},
      {Kind::SpanMember, "start", {}, "The span's first position."},
      {Kind::SpanMember, "stop", {}, "One past the span's last position."},
      {Kind::SpanMember,
       "index",
       {},
       "The span's positions, as an `i64` tile."},
      {Kind::TileMember,
       "shape",
       {},
       "A tile's axes, in the form that `zeros` takes, or a tensor's extents."},
      {Kind::TileMember, "dtype", {}, "The element type."},
      {Kind::TileMember, "T", {}, "The same elements, with the axes reversed."},
      {Kind::TileMember, "to", "type",
       "Converts each element, rounding once to nearest even. From float to "
       "integer it truncates and saturates."},
      {Kind::TileMember, "bitcast", "type",
       "The same bits as another type. To another width it rescales the last "
       "axis, low bits first."},
  };
}

static std::string summarize(ElementType type) {
  if (type == ElementType::Bool)
    return "The element type of truth values.";
  StringRef kind = "float";
  if (isInteger(type))
    kind = isSigned(type) ? "signed integer" : "unsigned integer";
  return llvm::formatv("The element type {}: {}s of {} bits.", getName(type),
                       kind, getBits(type));
}

static Word describeBuiltin(StringRef name, const Object &object) {
  if (const auto *function = object.as<const Builtin *>()) {
    std::string summary = (*function)->summary.str();
    if ((*function)->parameters.starts_with("x, *, precise"))
      summary += " `precise=True` gives the accuracy of CUDA's maths library, "
                 "and `fast=True` the GPU's own instruction.";
    return {Kind::Function, name, (*function)->parameters, summary};
  }
  if (const auto *type = object.as<ElementType>())
    return {Kind::Type, name, {}, summarize(*type)};
  if (object.is<PackedType>())
    return {Kind::Type,
            name,
            {},
            "A packed type, which only tiles have: for `.bitcast`, `.to`, `.T` "
            "and a dot with scales."};
  return {Kind::Constant,
          name,
          {},
          name == "inf" ? "Positive infinity." : "Not a number."};
}

ArrayRef<Word> getGlossary() {
  static const std::vector<Word> kWords = [] {
    std::vector<Word> words = listSyntax();
    for (StringRef name : getBuiltinNames())
      words.push_back(describeBuiltin(name, *findBuiltin(name)));
    std::ranges::sort(words, std::less(), &Word::name);
    return words;
  }();
  return kWords;
}

static const Word *find(StringRef name, bool isMember) {
  ArrayRef<Word> words = getGlossary();
  const Word *found =
      std::ranges::lower_bound(words, name, std::less(), &Word::name);
  return found != words.end() && found->name == name &&
                 found->isMember() == isMember
             ? found
             : nullptr;
}

const Word *findWord(StringRef name) { return find(name, /*isMember=*/false); }
const Word *findMember(StringRef name) { return find(name, /*isMember=*/true); }

ArrayRef<LibraryModule> getLibraryModules() {
  static std::deque<ModuleSet::File> files;
  static const std::vector<LibraryModule> kModules = [] {
    std::vector<LibraryModule> modules;
    for (auto [name, text] : getStandardLibrary()) {
      if (name.starts_with("_"))
        continue;
      ModuleSet::File &file =
          files.emplace_back(syntax::SourceFile(name.str(), text));
      syntax::Reporter reporter;
      file.tree = syntax::Parser::parse(file.source, reporter);
      modules.push_back({name, getDocstring(file.tree.body), {}});
      for (const syntax::Stmt *statement : file.tree.body)
        if (const auto *def = dyn_cast<syntax::DefStmt>(statement);
            def && !def->function.name.getText().starts_with("_"))
          modules.back().functions.push_back(&def->function);
    }
    return modules;
  }();
  return kModules;
}

} // namespace tilec::frontend
