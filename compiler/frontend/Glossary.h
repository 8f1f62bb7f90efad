#ifndef TILEC_COMPILER_FRONTEND_GLOSSARY_H
#define TILEC_COMPILER_FRONTEND_GLOSSARY_H

#include "compiler/syntax/Ast.h"

namespace tilec::frontend {

/// A name that the language gives a meaning, as editors and stubs show it.
struct Word {
  enum class Kind : uint8_t {
    Function,
    /// Written like a call, but it stands in only one place: `grid`, `tune`.
    Form,
    Type,
    Constant,
    /// `Tensor` and its kin, which take a type and extents in brackets.
    TensorAnnotation,
    Annotation,
    /// These follow a dot.
    SpanMember,
    TileMember,
  };
  Kind kind;
  llvm::StringRef name;
  /// As Python writes them, if it can be called.
  std::optional<llvm::StringRef> parameters;
  /// In Markdown.
  std::string summary;

  bool isMember() const { return kind >= Kind::SpanMember; }
};

/// In the order of their names.
llvm::ArrayRef<Word> getGlossary();
/// Both give null if there is none.
const Word *findWord(llvm::StringRef name);
const Word *findMember(llvm::StringRef name);

/// A public file of the standard library.
struct LibraryModule {
  /// As it is imported, after `std.`.
  llvm::StringRef name;
  llvm::StringRef docstring;
  std::vector<const syntax::Function *> functions;
};
llvm::ArrayRef<LibraryModule> getLibraryModules();

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_GLOSSARY_H
