#ifndef TILEC_COMPILER_SYNTAX_PARSER_H
#define TILEC_COMPILER_SYNTAX_PARSER_H

#include "compiler/syntax/Ast.h"
#include "compiler/syntax/Lexer.h"

namespace tilec::syntax {

/// Parses one file by recursive descent. A rule that fails reports why and
/// returns null or failure, and parsing resumes at the next statement.
class Parser {
public:
  /// The tree is complete only if nothing was reported.
  static Module parse(const SourceFile &file, Reporter &reporter);

private:
  using Kind = Token::Kind;

  /// Counts levels of nesting for as long as it lives.
  class Nesting {
  public:
    explicit Nesting(Parser &parser) : parser(parser), outer(parser.depth) {}
    Nesting(const Nesting &) = delete;
    Nesting &operator=(const Nesting &) = delete;
    ~Nesting() { parser.depth = outer; }
    llvm::LogicalResult deepen();

  private:
    Parser &parser;
    unsigned outer;
  };

  /// What the statements of the function or file being parsed belong to.
  struct Scope {
    NameSet *names;
    std::vector<Compound *> compounds;
    /// Null at the top level of the file.
    Function *function;
  };

  Parser(const SourceFile &file, Reporter &reporter)
      : reporter(reporter), tokens(tokenize(file, reporter)) {}

  const Token &peek(size_t ahead = 0) const {
    return tokens[std::min(next + ahead, tokens.size() - 1)];
  }
  SourceRange take() {
    return tokens[peek().is(Kind::End) ? next : next++].range;
  }
  /// Takes the next token if it has this kind or spelling.
  template <typename T>
  bool accept(T what) {
    return peek().is(what) && take();
  }
  llvm::LogicalResult expect(llvm::StringRef spelling);
  llvm::FailureOr<SourceRange> expectName();
  /// Reports that the next token is not `wanted`.
  std::nullptr_t complain(const llvm::Twine &wanted);

  /// Makes a node that runs from `first` to the last token taken.
  template <typename T>
  T *make(SourceRange first) {
    auto *node = new T;
    module.nodes.emplace_back(node);
    node->range = first.through(tokens[next - 1].range);
    return node;
  }

  // ParseStatements.cpp
  void parseStatements(Block &block);
  const Stmt *skipInvalid(size_t first, size_t declaredBefore);
  void skipStatement();
  /// From `first` through the last token taken that has any text.
  SourceRange getExtent(SourceRange first) const;
  llvm::LogicalResult parseStatement(Block &block);
  llvm::LogicalResult parseSimpleLine(Block &block);
  llvm::LogicalResult parseBlock(Block &block);
  llvm::LogicalResult parseLoopBody(Block &block);
  const Stmt *parseSimpleStatement();
  const Stmt *parseAssignment();
  const Stmt *parseJump();
  const Stmt *parseAssert();
  const Stmt *parseImport();
  const Stmt *parseIf();
  const Stmt *parseWhile();
  const Stmt *parseFor();
  const Stmt *parseDef();
  llvm::LogicalResult parseParameters(Function &function,
                                      llvm::StringRef closer);
  llvm::LogicalResult declareTarget(const Expr *target,
                                    NameSet *counters = nullptr);
  void declare(SourceRange name);

  // ParseExpressions.cpp
  bool atExpression() const;
  /// One item, or a tuple of them without brackets.
  const Expr *
  parseList(const Expr *(Parser::*parseItem)() = &Parser::parseExpression);
  const Expr *parseExpression();
  const Expr *parseLambda();
  const Expr *parseChain(unsigned precedence);
  std::optional<Operator> acceptOperator(unsigned precedence);
  const Expr *parseUnary(Operator op, unsigned precedence);
  const Expr *parsePower();
  const Expr *parsePostfix();
  const Expr *parseCall(const Expr *callee);
  const Expr *parseIndex();
  const Expr *parseAtom();
  const Expr *parseBrackets();
  const Expr *parseNumber();
  const Expr *parseStrings();
  /// Parses items with commas between, and perhaps after, through `closer`.
  llvm::LogicalResult
  parseItems(llvm::StringRef closer,
             llvm::function_ref<llvm::LogicalResult()> parseItem);

  Reporter &reporter;
  std::vector<Token> tokens;
  size_t next = 0;
  unsigned depth = 0;
  /// Every name that a statement has set so far, with its function or null.
  std::vector<std::pair<SourceRange, const Function *>> declarations;
  Module module;
  Scope scope{&module.globals, {}, nullptr};
};

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_PARSER_H
