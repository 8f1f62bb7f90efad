/// Ranges, spans, and the other built-ins that make no tile.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Lists.h"
#include "compiler/frontend/LoopBuilder.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

/// The start, stop and step of a `range` or `static_range`.
static FailureOr<std::vector<Operand>> getRangeBounds(Call &call) {
  std::vector<Operand> bounds = call.arguments;
  if (bounds.empty() || bounds.size() > 3)
    return call.e.error(
        call.e.site,
        "write '{0}(stop)', '{0}(start, stop)' or '{0}(start, stop, step)'",
        call.name);
  if (bounds.size() == 1)
    bounds.insert(bounds.begin(), {makeInteger(0), call.e.site});
  if (bounds.size() == 2)
    bounds.emplace_back(makeInteger(1), call.e.site);
  if (bounds[2].is<Integer>() && bounds[2].as<Integer>()->isZero())
    return call.e.error(
        bounds[2].range,
        "a constant step cannot be 0; leave it out for a step of 1");
  return bounds;
}

static Object makeRange(Call &call) {
  FailureOr<std::vector<Operand>> bounds = getRangeBounds(call);
  if (failed(bounds))
    return failure();
  SmallVector<Value> values;
  for (const Operand &bound : *bounds)
    values.push_back(
        expectIndex(call.e, bound, "a bound of a 'range'").value_or(nullptr));
  return llvm::is_contained(values, Value())
             ? Object()
             : Range{values[0], values[1], values[2]};
}

static Object makeStaticRange(Call &call) {
  Emitter &e = call.e;
  FailureOr<std::vector<Operand>> bounds = getRangeBounds(call);
  if (failed(bounds) || llvm::any_of(*bounds, [&](const Operand &bound) {
        return failed(expectInteger(e, bound, "a bound of a 'static_range'"));
      }))
    return failure();
  Integer stop = getInteger((*bounds)[1]), step = getInteger((*bounds)[2]);
  std::vector<Object> turns;
  for (Integer i = getInteger((*bounds)[0]);
       step.isNegative() ? i.sgt(stop) : i.slt(stop); i += step) {
    if (std::ssize(turns) == limits::kMembers)
      return e.error(
          e.site,
          "a 'static_range' unrolls at most {} turns; write 'range' instead",
          limits::kMembers);
    turns.emplace_back(i);
  }
  return makeTuple(e, std::move(turns));
}

static Object makeTiles(Call &call) {
  Emitter &e = call.e;
  size_t count = call.arguments.size();
  if (count != 2 && count != 3)
    return e.error(e.site,
                   "write 'tiles(stop, size)' or 'tiles(start, stop, size)'");
  constexpr StringRef kRole = "a bound of a 'tiles'";
  FailureOr<Value> start =
      count == 3 ? expectIndex(e, call[0], kRole) : e.createIndex(0);
  FailureOr<Value> stop = expectIndex(e, call[count - 2], kRole);
  FailureOr<int64_t> capacity = expectCapacity(e, call[count - 1]);
  if (failed(start) || failed(stop) || failed(capacity))
    return failure();
  int64_t size = *capacity;
  return Range{*start, *stop, e.createIndex(size), size};
}

static Object makeSpan(Call &call) {
  Emitter &e = call.e;
  FailureOr<Value> start = expectIndex(e, call[0], "a span's start");
  FailureOr<int64_t> capacity = expectCapacity(e, call[1]);
  FailureOr<Value> stop =
      call.find(2) ? expectIndex(e, call[2], "a span's stop") : Value();
  if (failed(start) || failed(capacity) || failed(stop))
    return failure();
  return createSpan(e, *start, *stop, *capacity, e.site);
}

static Object reverseOrder(Call &call) {
  if (const auto *tuple = call[0].as<Tuple>())
    return makeTuple(call.e, {tuple->get().rbegin(), tuple->get().rend()});
  if (!call[0].is<Range>())
    return call.e.error(
        call[0].range,
        "'reversed' takes a 'range', a 'tiles' or a tuple, not {}; "
        "reverse a tile with 'flip'",
        describe(call[0]));
  Range range = *call[0].as<Range>();
  range.isReversed = !range.isReversed;
  return range;
}

static Object countMembers(Call &call) {
  if (const auto *tuple = call[0].as<Tuple>())
    return makeInteger(std::ssize(tuple->get()));
  if (const auto *list = call[0].as<List>())
    return Tile{list->length, ElementType::I64};
  return call.e.error(call[0].range,
                      "'len' takes a tuple or a list, not {}; take a size from "
                      "'x.shape', or from "
                      "'n.stop - n.start'",
                      describe(call[0]));
}

static Object countProcessors(Call &call) {
  return Tile{call.e.createAtEntry<tile::ProcessorsOp>(), ElementType::I64};
}

template <std::optional<Object> Emitter::*Member>
static Object askAboutRanks(Call &call) {
  if (const std::optional<Object> &answer = call.e.*Member)
    return *answer;
  return call.e.error(call.e.site,
                      "'{}()' belongs to a kernel for several ranks; give the "
                      "kernel a 'Peers' parameter",
                      call.name);
}

namespace {

/// The pieces of a `tile.print`.
struct Line {
  LogicalResult append(Emitter &e, const Operand &operand);

  SmallVector<std::string> text{""};
  SmallVector<Value> values;
  SmallVector<bool> areUnsigned;
};

} // namespace

LogicalResult Line::append(Emitter &e, const Operand &operand) {
  if (const auto *tuple = operand.as<Tuple>()) {
    text.back() += '(';
    for (auto [position, member] : llvm::enumerate(tuple->get())) {
      text.back() += position == 0 ? "" : ", ";
      if (failed(append(e, {member, operand.range})))
        return failure();
    }
    text.back() += tuple->get().size() == 1 ? ",)" : ")";
    return success();
  }
  if (operand.isNumber() ||
      operand.is<String, ElementType, PackedType, None>()) {
    e.charge(getWeight(operand));
    text.back() += formatConstant(operand);
    return failure(e.isHalted());
  }
  FailureOr<Tile> tile = expectTile(e, operand);
  if (failed(tile))
    return failure();
  // So that every device prints the same, missing positions show as zeros.
  values.push_back(mask(e, *tile, e.createZero(e.getType(tile->type))).value);
  areUnsigned.push_back(isUnsigned(tile->type));
  text.emplace_back();
  return success();
}

static Object printLine(Call &call) {
  Line line;
  for (auto [position, argument] : llvm::enumerate(call.arguments)) {
    line.text.back() += position == 0 ? "" : " ";
    if (failed(line.append(call.e, argument)))
      return failure();
  }
  call.e.create<tile::PrintOp>(
      call.e.builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(line.text)),
      line.values, line.areUnsigned);
  return None{};
}

ArrayRef<Builtin> getScalarBuiltins() {
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"range", "*bounds",
       "`range(stop)` or `range(start, stop, step)`: a loop that runs at run "
       "time.",
       makeRange},
      {"static_range", "*bounds",
       "`static_range(stop)` or `static_range(start, stop, step)`: an unrolled "
       "loop, whose counter is a constant.",
       makeStaticRange},
      {"tiles", "*bounds",
       "`tiles(stop, size)` or `tiles(start, stop, size)`: spans of capacity "
       "`size` that cover the range. The last may be shorter.",
       makeTiles},
      {"span", "start, size, stop=None",
       "The `size` positions from `start` on, cut short at `stop` if that is "
       "given. `size` is a constant.",
       makeSpan},
      {"reversed", "sequence",
       "A `range`, `static_range`, `tiles` or tuple, from its end to its "
       "start.",
       reverseOrder},
      {"len", "sequence",
       "The count of the members of a tuple, or of a list of tensors.",
       countMembers},
      {"zip", "*sequences",
       "The members of lists of tensors, or of tuples of one length, side by "
       "side.",
       [](Call &call) { return zip(call.e, call.arguments); }},
      {"enumerate", "sequence",
       "The members of a list of tensors or a tuple, each after its position.",
       [](Call &call) { return zip(call.e, call[0], /*counts=*/true); }},
      {"processors", "", "The count of SMs that the call may use.",
       countProcessors},
      {"rank", "",
       "The number of this GPU among those that make the call, from 0.",
       askAboutRanks<&Emitter::rank>},
      {"world", "", "The count of GPUs that make the call. It is a constant.",
       askAboutRanks<&Emitter::world>},
      {"print", "*values",
       "Prints strings, scalars and tiles on one line. Missing positions show "
       "as zeros.",
       printLine},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
