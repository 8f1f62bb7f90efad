/// The syntax tree. Nodes point at one another and at the source text, and
/// their `Module` owns them. Runs of operators and of `elif`s are lists, not
/// nests, so that the depth of a tree stays within the parser's limit.

#ifndef TILEC_COMPILER_SYNTAX_AST_H
#define TILEC_COMPILER_SYNTAX_AST_H

#include "compiler/syntax/Source.h"

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Casting.h"

#include <memory>
#include <variant>

namespace tilec::syntax {

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  MatMul,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Is,
  IsNot,
  In,
  NotIn,
  And,
  Or,
  Not,
  Negate,
  Plus,
  Invert,
};

llvm::StringRef getSpelling(Operator op);

struct Node {
  enum class Kind : uint8_t {
    Name,
    Literal,
    Ellipsis,
    Tuple,
    Unary,
    Binary,
    Comparison,
    Logical,
    Conditional,
    Call,
    Attribute,
    Subscript,
    Slice,
    Lambda,
    Evaluate,
    Assign,
    Update,
    Assert,
    Jump,
    If,
    While,
    For,
    Def,
    Import,
    Invalid,
  };
  Node() = default;
  Node(const Node &) = delete;
  Node &operator=(const Node &) = delete;
  virtual ~Node() = default;

  Kind kind = Kind::Name;
  /// Of a statement with a block, the line that heads it.
  SourceRange range;
};

struct Expr : Node {};
struct Stmt : Node {};
using Block = std::vector<const Stmt *>;
using NameSet = llvm::SmallSetVector<llvm::StringRef, 4>;

/// Ties a node's type to its kind, for `isa` and `dyn_cast`.
template <typename Base, Node::Kind K>
struct NodeOf : Base {
  NodeOf() { this->kind = K; }
  static bool classof(const Node *node) { return node->kind == K; }
};

/// What a `def` and a `lambda` have in common.
struct Function {
  struct Parameter {
    SourceRange name;
    const Expr *annotation = nullptr, *defaultValue = nullptr;
  };
  SourceRange name;
  /// All of it, from its decorator on.
  SourceRange extent;
  std::vector<Parameter> parameters;
  /// A lambda's is one `return`.
  Block body;
  /// The parameters, and every name that the body assigns.
  NameSet locals;
  /// The argument of its `@gradient`, if it has one.
  const Expr *gradient = nullptr;
  bool isKernel = false;
  /// Whether a `def` or `lambda` stands in it.
  bool hasClosure = false;
  /// Whether it has a syntax error, so that its other faults mean nothing.
  bool isBroken = false;
};

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

struct NameExpr : NodeOf<Expr, Node::Kind::Name> {
  llvm::StringRef name;

  /// Without any brackets round it.
  SourceRange getNameRange() const {
    auto begin =
        static_cast<uint32_t>(name.data() - range.file->getText().data());
    return {range.file, begin, begin + static_cast<uint32_t>(name.size())};
  }
};

struct LiteralExpr : NodeOf<Expr, Node::Kind::Literal> {
  /// The first alternative is `None`.
  std::variant<std::monostate, bool, llvm::APInt, double, std::string> value;
};

struct EllipsisExpr : NodeOf<Expr, Node::Kind::Ellipsis> {};

/// A tuple or a list, which are the same thing.
struct TupleExpr : NodeOf<Expr, Node::Kind::Tuple> {
  std::vector<const Expr *> members;
};

struct UnaryExpr : NodeOf<Expr, Node::Kind::Unary> {
  Operator op = Operator::Not;
  const Expr *operand = nullptr;
};

/// `first`, followed by operators of one precedence and their right operands.
struct Chain : Expr {
  struct Link {
    Operator op;
    const Expr *operand;
  };
  const Expr *first = nullptr;
  std::vector<Link> links;
};
struct BinaryExpr : NodeOf<Chain, Node::Kind::Binary> {};
struct ComparisonExpr : NodeOf<Chain, Node::Kind::Comparison> {};
struct LogicalExpr : NodeOf<Chain, Node::Kind::Logical> {};

struct ConditionalExpr : NodeOf<Expr, Node::Kind::Conditional> {
  const Expr *condition = nullptr, *ifTrue = nullptr, *ifFalse = nullptr;
};

struct CallExpr : NodeOf<Expr, Node::Kind::Call> {
  struct Argument {
    /// Null for a positional argument.
    SourceRange keyword;
    const Expr *value;
  };
  const Expr *callee = nullptr;
  std::vector<Argument> arguments;
};

struct AttributeExpr : NodeOf<Expr, Node::Kind::Attribute> {
  const Expr *base = nullptr;
  SourceRange name;
};

struct SubscriptExpr : NodeOf<Expr, Node::Kind::Subscript> {
  const Expr *base = nullptr;
  std::vector<const Expr *> indices;
};

/// Stands only as an index. Any part may be null.
struct SliceExpr : NodeOf<Expr, Node::Kind::Slice> {
  const Expr *start = nullptr, *stop = nullptr, *step = nullptr;
};

struct LambdaExpr : NodeOf<Expr, Node::Kind::Lambda> {
  Function function;
};

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

struct EvaluateStmt : NodeOf<Stmt, Node::Kind::Evaluate> {
  const Expr *value = nullptr;
};

/// `a = b = value`. A target is a name, a subscript or a tuple of targets.
struct AssignStmt : NodeOf<Stmt, Node::Kind::Assign> {
  std::vector<const Expr *> targets;
  const Expr *value = nullptr;
};

/// `target += value` and its kin.
struct UpdateStmt : NodeOf<Stmt, Node::Kind::Update> {
  Operator op = Operator::Add;
  const Expr *target = nullptr, *value = nullptr;
};

struct AssertStmt : NodeOf<Stmt, Node::Kind::Assert> {
  const Expr *condition = nullptr, *message = nullptr;
};

struct JumpStmt : NodeOf<Stmt, Node::Kind::Jump> {
  enum class To : uint8_t { Break, Continue, Return };
  To to = To::Return;
  const Expr *value = nullptr;
};

/// A statement with blocks in it.
struct Compound : Stmt {
  /// Every name that it assigns, at any depth.
  NameSet assigned;
  /// The names that it assigns a part of: tensors, or else tiles.
  NameSet indexed;
  /// Whether it has a `break`, `continue` or `return`, at any depth.
  bool hasJump = false;
};

struct IfStmt : NodeOf<Compound, Node::Kind::If> {
  struct Branch {
    /// Null for the `else`.
    const Expr *condition;
    Block body;
  };
  std::vector<Branch> branches;
};

struct WhileStmt : NodeOf<Compound, Node::Kind::While> {
  const Expr *condition = nullptr;
  Block body;
};

struct ForStmt : NodeOf<Compound, Node::Kind::For> {
  const Expr *target = nullptr, *iterable = nullptr;
  /// The names in `target`.
  NameSet counters;
  Block body;
};

struct DefStmt : NodeOf<Stmt, Node::Kind::Def> {
  Function function;
};

/// `from path import name as alias, ...`
struct ImportStmt : NodeOf<Stmt, Node::Kind::Import> {
  struct Item {
    SourceRange name, alias;
  };
  std::vector<SourceRange> path;
  std::vector<Item> items;

  SourceRange getPathRange() const { return path.front().through(path.back()); }
};

/// Text that does not parse, with its block if it has one.
struct InvalidStmt : NodeOf<Stmt, Node::Kind::Invalid> {
  /// The names that it was seen to set, and all those in it.
  std::vector<SourceRange> declared, mentioned;
};

/// The string that `block` begins with; empty if there is none.
llvm::StringRef getDocstring(const Block &block);

struct Module {
  Block body;
  NameSet globals;
  std::vector<std::unique_ptr<Node>> nodes;
};

} // namespace tilec::syntax

#endif // TILEC_COMPILER_SYNTAX_AST_H
