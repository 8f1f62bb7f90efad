#include "compiler/syntax/Uses.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace llvm;

namespace tilec::syntax {

using Visitor = function_ref<void(const Node &)>;

const Function *getFunction(const Node &node) {
  if (const auto *definition = dyn_cast<DefStmt>(&node))
    return &definition->function;
  const auto *lambda = dyn_cast<LambdaExpr>(&node);
  return lambda ? &lambda->function : nullptr;
}

void forEachPart(const Node &node, Visitor visit) {
  auto all = [&](const auto *...parts) {
    ((parts ? visit(*parts) : void()), ...);
  };
  auto each = [&](const auto &nodes) {
    for (const Node *part : nodes)
      visit(*part);
  };
  TypeSwitch<const Node *>(&node)
      .Case([&](const TupleExpr *tuple) { each(tuple->members); })
      .Case([&](const UnaryExpr *unary) { all(unary->operand); })
      .Case<BinaryExpr, ComparisonExpr, LogicalExpr>([&](const Chain *chain) {
        all(chain->first);
        for (const Chain::Link &link : chain->links)
          all(link.operand);
      })
      .Case([&](const ConditionalExpr *choice) {
        all(choice->condition, choice->ifTrue, choice->ifFalse);
      })
      .Case([&](const CallExpr *call) {
        all(call->callee);
        for (const CallExpr::Argument &argument : call->arguments)
          all(argument.value);
      })
      .Case([&](const AttributeExpr *attribute) { all(attribute->base); })
      .Case([&](const SubscriptExpr *subscript) {
        all(subscript->base);
        each(subscript->indices);
      })
      .Case([&](const SliceExpr *slice) {
        all(slice->start, slice->stop, slice->step);
      })
      .Case<LambdaExpr, DefStmt>([&](const auto *owner) {
        for (const Function::Parameter &parameter : owner->function.parameters)
          all(parameter.defaultValue);
        each(owner->function.body);
      })
      .Case<EvaluateStmt, JumpStmt>(
          [&](const auto *statement) { all(statement->value); })
      .Case([&](const AssignStmt *assignment) {
        all(assignment->value);
        each(assignment->targets);
      })
      .Case(
          [&](const UpdateStmt *update) { all(update->target, update->value); })
      .Case([&](const AssertStmt *check) {
        all(check->condition, check->message);
      })
      .Case([&](const IfStmt *choice) {
        for (const IfStmt::Branch &branch : choice->branches) {
          all(branch.condition);
          each(branch.body);
        }
      })
      .Case([&](const WhileStmt *loop) {
        all(loop->condition);
        each(loop->body);
      })
      .Case([&](const ForStmt *loop) {
        all(loop->iterable, loop->target);
        each(loop->body);
      });
}

static void walk(const Node *node, Visitor visit) {
  if (!node)
    return;
  visit(*node);
  forEachPart(*node, [&](const Node &part) { walk(&part, visit); });
}

void walk(const Block &block, Visitor visit) {
  for (const Stmt *statement : block)
    walk(statement, visit);
}

static bool contains(const Node *root,
                     function_ref<bool(const Node &)> isSought) {
  bool isFound = false;
  walk(root, [&](const Node &node) { isFound = isFound || isSought(node); });
  return isFound;
}

SmallVector<const Expr *> flatten(ArrayRef<const Expr *> targets) {
  SmallVector<const Expr *> leaves;
  for (const Expr *target : targets)
    if (const auto *tuple = dyn_cast<TupleExpr>(target))
      leaves.append(flatten(tuple->members));
    else
      leaves.push_back(target);
  return leaves;
}

static bool isName(const Node &node, StringRef name) {
  return isa<NameExpr>(node) && cast<NameExpr>(node).name == name;
}

static bool mentions(const Node *root, StringRef name) {
  return contains(root, [&](const Node &node) { return isName(node, name); });
}

namespace {

/// Goes backward through a function. Each method takes whether the name is
/// live after some code, and gives whether it is before.
class Liveness {
public:
  Liveness(const Stmt &sought, StringRef name) : sought(sought), name(name) {}

  bool through(const Block &block, bool isLive) {
    for (const Stmt *statement : reverse(block)) {
      isLiveAfterSought |= statement == &sought && isLive;
      isLive = through(*statement, isLive);
    }
    return isLive;
  }

  bool isLiveAfterSought = false;

private:
  bool through(const Stmt &statement, bool isLive);
  bool throughLoop(const Stmt &loop, const Block &body, bool isLive);
  bool throughAssignment(const Stmt &statement, ArrayRef<const Expr *> targets,
                         const Expr *value, bool isLive) const;

  const Stmt &sought;
  StringRef name;
  /// Where `continue` and `break` lead.
  bool isLiveAtNext = false, isLiveAtExit = false;
};

} // namespace

bool Liveness::throughAssignment(const Stmt &statement,
                                 ArrayRef<const Expr *> targets,
                                 const Expr *value, bool isLive) const {
  bool isSet = false, setsOthers = false;
  for (const Expr *target : flatten(targets)) {
    if (isName(*target, name))
      isSet = true;
    else if (mentions(target, name))
      return true;
    else
      setsOthers = true;
  }
  if (!isSet)
    return isLive || mentions(value, name);
  // A callee may store what it is given.
  bool isUsed = isLive || setsOthers || contains(value, IsaPred<CallExpr>);
  return isUsed && (isa<UpdateStmt>(statement) || mentions(value, name));
}

/// Gives whether the name is live at the loop's head, which `isLive` says of
/// all that may follow the head but the body.
bool Liveness::throughLoop(const Stmt &loop, const Block &body, bool isLive) {
  bool outerNext = isLiveAtNext, outerExit = isLiveAtExit;
  isLiveAtNext = isLiveAtExit = isLive;
  if (through(body, isLive) && !isLive) {
    // Only a loop round the statement has more to say.
    isLive = isLiveAtNext = true;
    if (!isLiveAfterSought &&
        contains(&loop, [&](const Node &node) { return &node == &sought; }))
      through(body, isLive);
  }
  std::tie(isLiveAtNext, isLiveAtExit) = std::pair(outerNext, outerExit);
  return isLive;
}

bool Liveness::through(const Stmt &statement, bool isLive) {
  return TypeSwitch<const Node *, bool>(&statement)
      .Case([&](const AssignStmt *each) {
        return throughAssignment(*each, each->targets, each->value, isLive);
      })
      .Case([&](const UpdateStmt *each) {
        return throughAssignment(*each, each->target, each->value, isLive);
      })
      .Case([&](const JumpStmt *jump) {
        if (jump->to == JumpStmt::To::Return)
          return mentions(jump->value, name);
        return jump->to == JumpStmt::To::Break ? isLiveAtExit : isLiveAtNext;
      })
      .Case([&](const IfStmt *choice) {
        bool isLiveBefore = isLive && choice->branches.back().condition;
        for (const IfStmt::Branch &branch : choice->branches)
          isLiveBefore |=
              through(branch.body, isLive) || mentions(branch.condition, name);
        return isLiveBefore;
      })
      .Case([&](const WhileStmt *loop) {
        return throughLoop(*loop, loop->body,
                           isLive || mentions(loop->condition, name));
      })
      .Case([&](const ForStmt *loop) {
        return throughLoop(*loop, loop->body, isLive) ||
               mentions(loop->iterable, name);
      })
      .Default(
          [&](const Node *other) { return isLive || mentions(other, name); });
}

bool isReadAfter(const Function &function, const Stmt &statement,
                 StringRef name) {
  // A closure may run at any time.
  bool isCaptured = false;
  walk(function.body, [&](const Node &node) {
    const Function *closure = getFunction(node);
    isCaptured |=
        closure && !closure->locals.contains(name) && mentions(&node, name);
  });
  Liveness liveness(statement, name);
  liveness.through(function.body, /*isLive=*/false);
  return isCaptured || liveness.isLiveAfterSought;
}

/// Calls `visit` with each name whose tensor `expr` may be a view of, or hold
/// one of.
static void findOwners(const Expr *expr, function_ref<void(StringRef)> visit) {
  if (!expr)
    return;
  TypeSwitch<const Node *>(expr)
      .Case([&](const NameExpr *name) { visit(name->name); })
      .Case([&](const SubscriptExpr *part) { findOwners(part->base, visit); })
      .Case([&](const AttributeExpr *attribute) {
        if (attribute->name.getText() == "T")
          findOwners(attribute->base, visit);
      })
      .Case([&](const TupleExpr *tuple) {
        for (const Expr *member : tuple->members)
          findOwners(member, visit);
      })
      .Case([&](const ConditionalExpr *choice) {
        findOwners(choice->ifTrue, visit);
        findOwners(choice->ifFalse, visit);
      })
      // Tuples add, and `reversed` and `zip` give one.
      .Case<BinaryExpr, LogicalExpr>([&](const Chain *chain) {
        findOwners(chain->first, visit);
        for (const Chain::Link &link : chain->links)
          findOwners(link.operand, visit);
      })
      .Case([&](const CallExpr *call) {
        if (isName(*call->callee, "reversed") || isName(*call->callee, "zip") ||
            isName(*call->callee, "enumerate"))
          for (const CallExpr::Argument &argument : call->arguments)
            findOwners(argument.value, visit);
        else if ((isName(*call->callee, "permute") ||
                  isName(*call->callee, "reshape")) &&
                 !call->arguments.empty())
          findOwners(call->arguments.front().value, visit);
      });
}

bool isStoredOrPassed(const Function &function, StringRef tensor,
                      function_ref<bool(const CallExpr &, size_t)> mayStore) {
  // What each name is assigned, and the names through which a store may go.
  StringMap<SmallVector<const Expr *>> values;
  SetVector<StringRef> stored;
  auto markStored = [&](const Expr *expr) {
    findOwners(expr, [&](StringRef name) { stored.insert(name); });
  };
  auto assign = [&](const Expr *target, const Expr *value) {
    for (const Expr *each : flatten(target)) {
      if (const auto *name = dyn_cast<NameExpr>(each))
        values[name->name].push_back(value);
      else
        markStored(each);
    }
  };
  walk(function.body, [&](const Node &node) {
    TypeSwitch<const Node *>(&node)
        .Case([&](const AssignStmt *assignment) {
          for (const Expr *target : assignment->targets)
            assign(target, assignment->value);
        })
        .Case(
            [&](const UpdateStmt *each) { assign(each->target, each->value); })
        .Case(
            [&](const ForStmt *loop) { assign(loop->target, loop->iterable); })
        .Case([&](const JumpStmt *jump) { markStored(jump->value); })
        .Case<LambdaExpr, DefStmt>([&](const auto *owner) {
          for (const Function::Parameter &each : owner->function.parameters)
            markStored(each.defaultValue);
        })
        .Case([&](const CallExpr *call) {
          for (auto [position, argument] : enumerate(call->arguments))
            if (mayStore(*call, position))
              markStored(argument.value);
        });
  });
  for (size_t next = 0; next < stored.size();)
    for (const Expr *value : values.lookup(stored[next++]))
      markStored(value);
  return stored.contains(tensor);
}

} // namespace tilec::syntax
