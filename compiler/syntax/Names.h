/// Ties each name in a file to where it is set, by Python's rules of scope and
/// without running anything. So uncalled functions and dead branches count.

#ifndef TILEC_COMPILER_SYNTAX_NAMES_H
#define TILEC_COMPILER_SYNTAX_NAMES_H

#include "compiler/syntax/Ast.h"

#include "llvm/ADT/MapVector.h"

#include <deque>

namespace tilec::syntax {

/// A name of one function, or of the file.
struct Symbol {
  enum class Kind : uint8_t {
    Variable,
    Parameter,
    /// A type or an extent that a kernel's annotations bring in.
    Implied,
    Function,
    Import,
  };
  Kind kind;
  /// Where it is first set.
  SourceRange name;
  /// Null at the top level.
  const Function *owner;
  /// The statement that first sets it, if any does.
  const Stmt *statement = nullptr;

  /// Null unless a `def` sets it.
  const Function *getFunction() const;
  /// Null unless an import sets it.
  const ImportStmt::Item *getItem() const;
};

/// A name in the text, other than an attribute.
struct Occurrence {
  enum class Kind : uint8_t {
    Name,
    /// `axis` in `f(x, axis=0)`. The symbol is that of `f`.
    Keyword,
    /// `f` in `from a import f as g`. The symbol is that of `g`.
    Imported,
  };
  Kind kind;
  SourceRange range;
  /// Null for a name that the file does not define.
  const Symbol *symbol;
  /// The innermost function round it, or null.
  const Function *owner;
  /// What is called, for a keyword; else `a.b.c`, if this is the `a` of that.
  const Expr *context = nullptr;
  /// It stands in text that does not parse, so its symbol is a guess.
  bool isInvalid = false;
};

class Names {
public:
  /// An annotation makes no new name of one that `isBuiltInValue`, like `f32`.
  Names(const Module &module,
        llvm::function_ref<bool(llvm::StringRef)> isBuiltInValue);
  Names(const Names &) = delete;
  Names &operator=(const Names &) = delete;

  /// In the order of the text.
  llvm::ArrayRef<Occurrence> getOccurrences() const { return occurrences; }
  /// The one that a cursor at `offset` touches, or null.
  const Occurrence *findOccurrence(uint32_t offset) const;

  /// The innermost one whose text has `offset`, or null.
  const Function *findFunction(uint32_t offset) const;
  const Function *getParent(const Function &function) const;
  /// In the three below, a null `function` stands for the top level.
  const Symbol *lookUp(llvm::StringRef name, const Function *function) const;
  std::vector<const Symbol *> listOwn(const Function *function) const;
  /// The innermost come first, and those that they hide are left out.
  std::vector<const Symbol *> listVisible(const Function *function) const;

private:
  struct Scope {
    const Function *parent = nullptr;
    llvm::MapVector<llvm::StringRef, const Symbol *> symbols;
  };
  class Resolver;

  std::deque<Symbol> symbols;
  /// Each comes after its parent.
  llvm::MapVector<const Function *, Scope> scopes;
  std::vector<Occurrence> occurrences;
};

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_NAMES_H
