#include "compiler/frontend/Flow.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tilec::frontend {

void Flow::resume(Block *block) {
  e.builder.setInsertionPointToEnd(block);
  reachable = true;
}

void Flow::checkNesting() {
  unsigned depth = 0;
  for (Operation *op = e.builder.getInsertionBlock()->getParentOp(); op;
       op = op->getParentOp())
    ++depth;
  if (depth <= limits::kRegionNesting || e.isHalted())
    return;
  e.error(e.site,
          "this lies behind over {} run-time conditions and loops; write "
          "'range' for a "
          "'static_range' with a jump in it, or look the choice up in a tensor",
          limits::kRegionNesting);
  e.halt();
}

Block *Flow::fork(Value condition) {
  checkNesting();
  auto open = e.create<scf::IfOp>(TypeRange(), condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  resume(open.thenBlock());
  return open.elseBlock();
}

std::vector<Variable> Flow::snapshot(const Label &label) {
  e.charge(std::ssize(label.names));
  std::vector<Variable> variables;
  for (StringRef name : label.names) {
    auto found = label.frame->variables.find(name);
    variables.push_back(found == label.frame->variables.end() ? Variable()
                                                              : found->second);
    e.charge(variables.back().object);
  }
  return variables;
}

void Flow::restore(const Label &label, ArrayRef<Variable> variables) {
  for (auto [name, variable] : llvm::zip(label.names, variables))
    label.frame->variables[name] = variable;
}

void Flow::jump(const Label &target, const Operand &value) {
  if (!std::exchange(reachable, false))
    return;
  edges.push_back({&target, e.builder.getInsertionBlock(), snapshot(target)});
  edges.back().variables.push_back({value, value.range});
}

std::vector<Edge> Flow::takeEdges(Mark start) {
  auto later = llvm::drop_begin(edges, start.edgeCount);
  std::vector<Edge> taken(std::move_iterator(later.begin()),
                          std::move_iterator(later.end()));
  edges.erase(later.begin(), later.end());
  return taken;
}

void Flow::reopen(MutableArrayRef<Funnel::Passage> passages,
                  bool isExhaustive) {
  for (Funnel::Passage &passage : passages) {
    Block *otherwise = isExhaustive && &passage == &passages.back()
                           ? nullptr
                           : fork(passage.flag);
    passage.edge.block = e.builder.getInsertionBlock();
    edges.push_back(std::move(passage.edge));
    reachable = false;
    if (otherwise)
      resume(otherwise);
  }
}

/// Finds the one type of variable `slot` on the `arriving` edges, and adds a
/// column for each of its values.
static Variable mergeVariable(const Join &join, Funnel &funnel,
                              ArrayRef<size_t> arriving, size_t slot,
                              StringRef name) {
  std::vector<Edge> &edges = funnel.getEdges();
  auto variables =
      llvm::map_to_vector(arriving, [&](size_t edge) -> const Variable * {
        return &edges[edge].variables[slot];
      });
  std::optional<Object> pattern = join.unify(llvm::map_to_vector(
      variables, [](const Variable *variable) { return &variable->object; }));
  // The latest assignment is the likeliest cause of a later clash.
  Variable merged =
      **llvm::max_element(variables, [](const Variable *a, const Variable *b) {
        return a->assignedAt.begin < b->assignedAt.begin;
      });
  merged.object = pattern ? *pattern : join.explain(name, variables);
  size_t first = funnel.getWidth();
  mapValues(merged.object, [&](Value value, bool) {
    funnel.addColumn();
    return value;
  });
  for (auto [edge, variable] : llvm::zip_equal(arriving, variables)) {
    join.e.builder.setInsertionPointToEnd(edges[edge].block);
    size_t column = first;
    mapValues(join.conform(variable->object, merged.object),
              [&](Value value, bool) {
                funnel.set(edge, column++, value);
                return value;
              });
  }
  return merged;
}

Object Flow::join(const Label &label, Mark start) {
  SmallVector<size_t> arriving;
  for (auto [number, edge] :
       llvm::enumerate(llvm::drop_begin(edges, start.edgeCount)))
    if (edge.target == &label)
      arriving.push_back(number);
  auto giveUp = [&] {
    takeEdges(start);
    resume(start.block);
    return Object();
  };
  if (e.isHalted())
    return giveUp();
  if (arriving.empty())
    return {};
  if (arriving.size() == 1) {
    auto position = edges.begin() +
                    static_cast<ptrdiff_t>(start.edgeCount + arriving.front());
    Edge edge = std::move(*position);
    edges.erase(position);
    restore(label, edge.variables);
    resume(edge.block);
    return edge.variables.back().object;
  }

  e.site = label.range;
  Join join{e, &start.block->back(), start.serial, label.range,
            /*isLoop=*/false};
  Funnel funnel(join, start.block, takeEdges(start));
  std::vector<Variable> merged;
  for (size_t slot = 0; slot <= label.names.size(); ++slot)
    merged.push_back(
        mergeVariable(join, funnel, arriving, slot,
                      slot < label.names.size() ? label.names[slot] : ""));
  for (auto [number, edge] : llvm::enumerate(funnel.getEdges()))
    if (edge.target != &label)
      funnel.passThrough(number);
  SmallVector<Value> results = funnel.close();
  if (e.isHalted())
    return giveUp();

  const Value *next = results.begin();
  for (Variable &variable : merged)
    variable.object =
        mapValues(variable.object, [&](Value, bool) { return *next++; });
  restore(label, merged);
  resume(start.block);
  std::vector<Funnel::Passage> passages = funnel.takePassages(results);
  reopen(passages, /*isExhaustive=*/false);
  if (const auto *clash = merged.back().object.as<Unreadable>())
    return e.report(*clash->report);
  return merged.back().object;
}

} // namespace tilec::frontend
