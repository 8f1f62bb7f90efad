#include "compiler/frontend/Builtins.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

using tile::AtomicKind;
using tile::MemoryOrder;

/// Empty if argument `position` lets every position through.
static std::optional<Operand> getMask(Call &call, size_t position) {
  const Operand &mask = call[position];
  if (mask.is<None>() || (mask.is<bool>() && *mask.as<bool>()))
    return std::nullopt;
  return Operand(expectMask(call.e, mask), mask.range);
}

/// Empty if argument `position` is left out.
static std::optional<Operand> getElements(Call &call, size_t position) {
  if (!call.find(position))
    return std::nullopt;
  return Operand(coerce(call.e, call[position], call.place->view.type),
                 call[position].range);
}

static const Operand *getPointer(const std::optional<Operand> &operand) {
  return operand ? &*operand : nullptr;
}

static Object loadMasked(Call &call) {
  std::optional<Operand> mask = getMask(call, 1), other = getElements(call, 2);
  FailureOr<SmallVector<Value>> values =
      fitToPlace(call.e, *call.place, {getPointer(mask), getPointer(other)});
  return succeeded(values)
             ? load(call.e, *call.place, (*values)[0], (*values)[1])
             : Object();
}

static Object storeMasked(Call &call) {
  std::optional<Operand> mask = getMask(call, 2);
  return succeeded(store(call.e, *call.place, call[1], getPointer(mask)))
             ? None{}
             : Object();
}

/// With several ranks, any flag or counter may be another GPU's.
template <typename Op>
static Op setScope(Emitter &e, Op op) {
  if (const auto *world = e.world ? e.world->as<Integer>() : nullptr;
      world && !world->isOne())
    op.setSystemScope(true);
  return op;
}

static Object createAtomic(Emitter &e, Place &place, AtomicKind kind,
                           MemoryOrder order, const Operand &value,
                           const Operand *mask, const Operand *expected) {
  FailureOr<SmallVector<Value>> values =
      fitToPlace(e, place, {&value, mask, expected});
  if (failed(checkWritable(e, place)) || failed(values))
    return failure();
  Lengths lengths(e, place.shape);
  return Tile{setScope(e, e.create<tile::AtomicOp>(
                              kind, order, (*values)[0], place.view.memory,
                              place.offsets, place.extents, place.axes,
                              place.steps, lengths.values, lengths.axes,
                              (*values)[1], (*values)[2])),
              place.view.type, place.shape};
}

static Object update(Call &call, AtomicKind kind) {
  Emitter &e = call.e;
  Place &place = *call.place;
  ElementType type = place.view.type;
  bool isBitwise = kind == AtomicKind::And || kind == AtomicKind::Or ||
                   kind == AtomicKind::Xor;
  bool addsHalves =
      kind == AtomicKind::Add && isFloat(type) && getBits(type) == 16;
  if ((getBits(type) < 32 && !addsHalves) || (isBitwise && isFloat(type)))
    return e.error(
        place.range,
        "'{}' works on 32- and 64-bit {}, but '{}' holds {}; change its type",
        call.name, isBitwise ? "integers" : "types", place.view.name,
        getName(type));
  if (isUnsigned(type) && (kind == AtomicKind::Max || kind == AtomicKind::Min))
    kind = kind == AtomicKind::Max ? AtomicKind::UMax : AtomicKind::UMin;

  size_t position = kind == AtomicKind::CompareExchange ? 2 : 1;
  std::optional<MemoryOrder> order = MemoryOrder::Relaxed;
  if (const Operand *given = call.find(position + 2))
    order = given->is<String>()
                ? tile::symbolizeMemoryOrder(**given->as<String>())
                : std::nullopt;
  if (!order)
    return e.error(call[position + 2].range,
                   "the order of an atomic is \"relaxed\", \"acquire\", "
                   "\"release\" or \"acq_rel\"");
  auto coerceArgument = [&](size_t at) {
    return Operand(coerce(e, call[at], type), call[at].range);
  };
  std::optional<Operand> mask = getMask(call, position + 1), expected;
  if (kind == AtomicKind::CompareExchange)
    expected = coerceArgument(1);
  return createAtomic(e, place, kind, *order, coerceArgument(position),
                      getPointer(mask), getPointer(expected));
}

template <AtomicKind Kind>
static Object updateAtomically(Call &call) {
  return update(call, Kind);
}

static LogicalResult checkFlags(Call &call) {
  const View &view = call.place->view;
  if (view.type == ElementType::U32)
    return success();
  return call.e.error(
      call.place->range,
      "'{}' works on flags of u32, but '{}' holds {}; change its type",
      call.name, view.name, getName(view.type));
}

static Object signalFlags(Call &call) {
  if (failed(checkFlags(call)))
    return failure();
  Operand one(materialize(call.e, {true, call.e.site}, ElementType::U32),
              call.e.site);
  Object old = createAtomic(call.e, *call.place, AtomicKind::Add,
                            MemoryOrder::Release, one, nullptr, nullptr);
  return old.isUnknown() ? old : None{};
}

static Object waitForFlags(Call &call) {
  Emitter &e = call.e;
  FailureOr<Tile> count = expectTile(e, call[1]);
  if (failed(checkFlags(call)) || failed(count))
    return failure();
  if (!isInteger(count->type))
    return e.error(
        call[1].range,
        "the count to wait for is an integer, but this is {}; convert it "
        "with '.to(u32)'",
        describe(call[1]));
  Place &place = *call.place;
  Operand wrapped(convert(e, *count, ElementType::U32), call[1].range);
  FailureOr<SmallVector<Value>> values = fitToPlace(e, place, &wrapped);
  if (failed(values))
    return failure();
  Lengths lengths(e, place.shape);
  setScope(e, e.create<tile::WaitOp>(values->front(), place.view.memory,
                                     place.offsets, place.extents, place.axes,
                                     place.steps, lengths.values, lengths.axes,
                                     Value()));
  return None{};
}

static Object allocateScratch(Call &call) {
  Emitter &e = call.e;
  const auto *tuple = call[0].as<Tuple>();
  std::vector<View::Dim> dims;
  for (const Object &entry : tuple ? tuple->get() : ArrayRef<Object>(call[0])) {
    FailureOr<Value> extent =
        expectIndex(e, {entry, call[0].range}, "each extent of a scratch");
    if (failed(extent))
      return failure();
    if (e.isOnDevice && !entry.is<Integer>())
      return e.error(
          call[0].range,
          "a work item's scratch needs constant extents; or make it outside "
          "the grid, with a dimension for the items");
    if (matchInteger(*extent).value_or(0) < 0)
      return e.error(call[0].range,
                     "an extent cannot be {}; make it at least 0",
                     formatConstant(entry));
    dims.push_back({*extent, entry.is<Integer>()});
  }
  FailureOr<ElementType> type = expectType(e, call[1]);
  FailureOr<bool> isZeroed = call.find(2) ? call.getFlag(2, "zero") : true;
  if (failed(type) || failed(isZeroed))
    return failure();
  return createScratch(e, *type, std::move(dims), *isZeroed, e.site);
}

ArrayRef<Builtin> getMemoryBuiltins() {
  constexpr StringRef kAtomic = "place, value, mask=True, order=\"relaxed\"";
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"load", "place, mask=True, other=0",
       "Reads `place`, which is written out as `t[i]`. It gives `other` where "
       "`mask` is false or the position is outside the tensor.",
       loadMasked},
      {"store", "place, value, mask=True",
       "Writes `value` to `place`, which is written out as `t[i]`, where "
       "`mask` is true.",
       storeMasked},
      {"atomic_add", kAtomic,
       "Adds `value` to `t[i]` atomically, and returns the old values. `order` "
       "may be \"acquire\", \"release\" or \"acq_rel\".",
       updateAtomically<AtomicKind::Add>},
      {"atomic_max", kAtomic, "As `atomic_add`, but keeps the greater value.",
       updateAtomically<AtomicKind::Max>},
      {"atomic_min", kAtomic, "As `atomic_add`, but keeps the lesser value.",
       updateAtomically<AtomicKind::Min>},
      {"atomic_and", kAtomic, "As `atomic_add`, but with `&`, on integers.",
       updateAtomically<AtomicKind::And>},
      {"atomic_or", kAtomic, "As `atomic_add`, but with `|`, on integers.",
       updateAtomically<AtomicKind::Or>},
      {"atomic_xor", kAtomic, "As `atomic_add`, but with `^`, on integers.",
       updateAtomically<AtomicKind::Xor>},
      {"atomic_xchg", kAtomic, "As `atomic_add`, but replaces the old value.",
       updateAtomically<AtomicKind::Exchange>},
      {"atomic_cas", "place, expected, value, mask=True, order=\"relaxed\"",
       "As `atomic_xchg`, but only where the old value is `expected`.",
       updateAtomically<AtomicKind::CompareExchange>},
      {"signal", "place",
       "Adds one to the `u32` elements `flags[i]`, and releases all the work "
       "item's earlier loads and stores.",
       signalFlags},
      {"wait", "place, count",
       "Blocks until the elements `flags[i]` have reached `count`, and "
       "acquires.",
       waitForFlags},
      {"scratch", "shape, dtype, zero=True",
       "A temporary writable tensor, which starts as zeros unless "
       "`zero=False`. In a work item its extents are constants, and it is "
       "private to the item.",
       allocateScratch},
  });
  return kBuiltins;
}

} // namespace tilec::frontend
