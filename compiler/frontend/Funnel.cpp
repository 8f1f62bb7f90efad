#include "compiler/frontend/Flow.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::frontend {

void Funnel::set(size_t edge, size_t column, Value value) {
  Row &row = rows[edge];
  row.resize(std::max(row.size(), column + 1));
  row[column] = value;
}

size_t Funnel::addFlag(function_ref<bool(size_t)> isSet) {
  size_t column = addColumn();
  for (size_t edge = 0; edge < edges.size(); ++edge)
    set(edge, column, join.e.createBool(isSet(edge)));
  return column;
}

void Funnel::passThrough(size_t edge) {
  passing.emplace_back(edge,
                       addFlag([&](size_t other) { return other == edge; }));
  ArrayRef<StringRef> names = edges[edge].target->names;
  for (auto [slot, variable] : llvm::enumerate(edges[edge].variables)) {
    if (!join.canLeave(variable.object))
      variable.object = join.explain(slot < names.size() ? names[slot] : "",
                                     {&variable, &variable});
    mapValues(variable.object, [&](Value value, bool) {
      join.e.charge(1);
      if (join.isInside(value)) {
        auto [entry, isNew] = passedValues.try_emplace(value, width);
        set(edge, isNew ? addColumn() : entry->second, value);
      }
      return value;
    });
  }
}

std::vector<Funnel::Passage> Funnel::takePassages(ArrayRef<Value> results) {
  std::vector<Passage> passages;
  for (auto [edge, flag] : passing) {
    for (Variable &variable : edges[edge].variables)
      variable.object = mapValues(variable.object, [&](Value value, bool) {
        auto passed = passedValues.find(value);
        return passed == passedValues.end() ? value : results[passed->second];
      });
    passages.push_back({std::move(edges[edge]), results[flag]});
  }
  return passages;
}

SmallVector<Value> Funnel::close() {
  DenseMap<Block *, size_t> leaves;
  for (auto [number, edge] : llvm::enumerate(edges))
    leaves[edge.block] = number;
  Row results = closeBlock(root, leaves);
  join.e.builder.setInsertionPointToEnd(root);
  return results;
}

/// Whether `block` does so little that it is better run than branched around.
static bool isCheap(Block *block) {
  constexpr unsigned kMostOps = 8;
  return llvm::hasNItemsOrLess(*block, kMostOps) &&
         llvm::all_of(*block, [](Operation &op) {
           return isa<arith::ArithDialect>(op.getDialect()) && isPure(&op) &&
                  llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>);
         });
}

Funnel::Row Funnel::closeBlock(Block *block,
                               const DenseMap<Block *, size_t> &leaves) {
  Emitter &e = join.e;
  e.charge(static_cast<int64_t>(width / 4));
  if (auto leaf = leaves.find(block); leaf != leaves.end() || e.isHalted()) {
    Row row = e.isHalted() ? Row() : std::move(rows[leaf->second]);
    row.resize(width);
    return row;
  }
  auto open = cast<scf::IfOp>(block->back());
  std::array<Block *, 2> sides{open.thenBlock(), open.elseBlock()};
  std::array<Row, 2> given{closeBlock(sides[0], leaves),
                           closeBlock(sides[1], leaves)};

  // A value that is from outside, and is the only one given, needs no result.
  Row row(width);
  SmallVector<size_t> varying;
  SmallVector<Type> types;
  for (size_t column = 0; column < width; ++column) {
    Value a = given[0][column], b = given[1][column], either = a ? a : b;
    if (a == b ||
        (!(a && b) && !llvm::is_contained(sides, either.getParentBlock()))) {
      row[column] = either;
      continue;
    }
    varying.push_back(column);
    types.push_back(either.getType());
  }

  e.builder.setInsertionPoint(open);
  if (llvm::all_of(sides, isCheap) &&
      llvm::none_of(types, llvm::IsaPred<TensorType>)) {
    for (Block *side : sides)
      block->getOperations().splice(open->getIterator(), side->getOperations());
    for (size_t column : varying) {
      Value a = given[0][column], b = given[1][column], either = a ? a : b;
      row[column] = a && b ? e.select(open.getCondition(), a, b) : either;
    }
  } else {
    auto closed =
        scf::IfOp::create(e.builder, open.getLoc(), types, open.getCondition());
    for (auto [number, side] : llvm::enumerate(sides)) {
      e.builder.setInsertionPointToEnd(side);
      Row yielded;
      for (auto [column, type] : llvm::zip_equal(varying, types))
        yielded.push_back(given[number][column] ? given[number][column]
                                                : e.createZero(type));
      scf::YieldOp::create(e.builder, open.getLoc(), yielded);
      closed->getRegion(number).takeBody(open->getRegion(number));
    }
    for (auto [column, result] : llvm::zip_equal(varying, closed.getResults()))
      row[column] = result;
  }
  open.erase();
  return row;
}

} // namespace tilec::frontend
