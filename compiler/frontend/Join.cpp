#include "compiler/frontend/Join.h"

#include "compiler/frontend/Tiles.h"
#include "compiler/frontend/Untyped.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

bool Join::isInside(Value value) const {
  Operation *owner = value.getParentBlock()->getParentOp();
  return owner && op->isAncestor(owner);
}

bool Join::canLeave(const Object &object) const {
  if (const auto *tuple = object.as<Tuple>())
    return llvm::all_of(tuple->get(),
                        [&](const Object &member) { return canLeave(member); });
  if (const auto *view = object.as<View>())
    return !isInside(view->memory);
  const auto *function = object.as<Function>();
  return !function || (*function)->serial <= serial;
}

/// Whether a constant, a view or an untyped tile, which `object` may be, can
/// stand for `tile`.
static bool canBecome(const Join &join, const Object &object,
                      const Tile &tile) {
  if (tile.packing)
    return false;
  if (const auto *untyped = object.as<Tile>())
    return untyped->getTwin() && !tile.getTwin() &&
           untyped->shape == tile.shape &&
           (tile.type == ElementType::F32 || tile.type == ElementType::F64);
  if (object.isNumber()) {
    auto isFromInside = [&](const Axis &axis) {
      return llvm::any_of(axis.bounds, [&](const Bound &bound) {
        return join.isInside(bound.length);
      });
    };
    return fitConstant(join.e, object, tile.type) &&
           llvm::none_of(tile.shape, isFromInside);
  }
  const auto *view = object.as<View>();
  return view && join.e.isOnDevice && view->type == tile.type &&
         llvm::all_of_zip(
             view->free, tile.shape, [&](unsigned dim, const Axis &axis) {
               return view->dims[dim].isConstant && axis.isFull() &&
                      matchInteger(view->dims[dim].extent) == axis.capacity;
             });
}

static bool areTuplesOfOneSize(ArrayRef<const Object *> objects) {
  return llvm::all_of(objects, [&](const Object *object) {
    return object->is<Tuple>() &&
           object->as<Tuple>()->get().size() ==
               objects.front()->as<Tuple>()->get().size();
  });
}

static SmallVector<const Object *> getMembers(ArrayRef<const Object *> tuples,
                                              size_t position) {
  return llvm::map_to_vector(tuples, [&](const Object *tuple) {
    return &tuple->as<Tuple>()->get()[position];
  });
}

/// What a name is if it is unreadable on some path, and empty if it is on none.
static std::optional<Unreadable>
unifyUnreadable(ArrayRef<const Object *> objects, SourceRange range) {
  size_t unset = 0;
  for (const Object *object : objects) {
    const auto *unreadable = object->as<Unreadable>();
    if (unreadable && unreadable->why != Unreadable::Why::Unset)
      return *unreadable;
    unset += unreadable ? 1 : 0;
  }
  if (unset == 0)
    return std::nullopt;
  return Unreadable{unset == objects.size() ? Unreadable::Why::Unset
                                            : Unreadable::Why::MaybeUnset,
                    range};
}

std::optional<Object> Join::unify(ArrayRef<const Object *> objects,
                                  bool mayDefault) const {
  e.charge(std::ssize(objects));
  if (std::optional<Unreadable> unreadable = unifyUnreadable(objects, range))
    return *unreadable;
  if (llvm::any_of(objects,
                   [](const Object *object) { return object->isUnknown(); }))
    return Object();
  const Object &first = *objects.front();
  if (areTuplesOfOneSize(objects)) {
    std::vector<Object> members;
    for (size_t i = 0; i < first.as<Tuple>()->get().size(); ++i) {
      std::optional<Object> member = unify(getMembers(objects, i), mayDefault);
      if (!member)
        return std::nullopt;
      members.push_back(std::move(*member));
    }
    return Tuple(std::move(members));
  }
  if (llvm::all_of(objects, [&](const Object *object) {
        return haveSameType(first, *object);
      }))
    return canLeave(first) ? std::optional(first) : std::nullopt;

  Tile pattern{};
  // A tile with a type of its own decides, if there is one.
  const auto *tile = llvm::find_if(objects, [](const Object *object) {
    return object->is<Tile>() && !object->as<Tile>()->getTwin();
  });
  if (tile == objects.end())
    tile = llvm::find_if(
        objects, [](const Object *object) { return object->is<Tile>(); });
  if (tile != objects.end()) {
    pattern = *(*tile)->as<Tile>();
  } else {
    ElementType type = ElementType::Bool;
    for (const Object *object : objects) {
      if (!object->isNumber())
        return std::nullopt;
      type = promote(type, getDefaultType(e, *object)).value_or(type);
    }
    if (!mayDefault)
      return first;
    pattern = Tile{e.createZero(e.getType(type)), type};
    if (type == ElementType::F32)
      pattern = pattern.withTwin(e.createZero(e.builder.getF64Type()));
  }
  if (!llvm::all_of(llvm::make_pointee_range(objects), isUntyped))
    pattern = pattern.withTwin(nullptr);
  bool allConform = llvm::all_of(objects, [&](const Object *object) {
    return haveSameType(pattern, *object) || canBecome(*this, *object, pattern);
  });
  return allConform ? std::optional<Object>(pattern) : std::nullopt;
}

Object Join::conform(const Object &object, const Object &pattern) const {
  if (const auto *tuple = pattern.as<Tuple>()) {
    std::vector<Object> members;
    for (auto [member, wanted] :
         llvm::zip_equal(object.as<Tuple>()->get(), tuple->get()))
      members.push_back(conform(member, wanted));
    return Tuple(std::move(members));
  }
  const auto *tile = pattern.as<Tile>();
  if (!tile)
    return pattern.isUnknown() || pattern.is<Unreadable>() ? pattern : object;
  if (const auto *given = object.as<Tile>())
    return given->getTwin() && !tile->getTwin() ? convert(e, *given, tile->type)
                                                : *given;
  if (object.isNumber()) {
    FailureOr<Tile> constant =
        materialize(e, {object, range}, tile->type, tile->shape);
    if (failed(constant) || !tile->getTwin())
      return constant;
    return constant->withTwin(
        e.createFloat(getDouble(object), tile->getTwin().getType()));
  }
  return expectTile(e, {object, range});
}

/// The first parts of `a` and `b` that do not unify.
static std::pair<const Object *, const Object *>
findClash(const Join &join, const Object *a, const Object *b) {
  if (areTuplesOfOneSize({a, b}))
    for (size_t i = 0; i < a->as<Tuple>()->get().size(); ++i)
      if (auto members = getMembers({a, b}, i); !join.unify(members))
        return findClash(join, members[0], members[1]);
  return {a, b};
}

/// A bound that `later` has and `earlier` lacks, if they differ in no other
/// way.
static const Bound *findNewBound(const Join &join, const Object &earlier,
                                 const Object &later) {
  const auto *before = earlier.as<Tile>(), *after = later.as<Tile>();
  if (!after ||
      !(before ? before->type == after->type &&
                     getCapacities(before->shape) == getCapacities(after->shape)
               : earlier.isNumber()))
    return nullptr;
  for (auto [position, axis] : llvm::enumerate(after->shape))
    for (const Bound &bound : axis.bounds)
      if (before ? llvm::none_of(before->shape[position].bounds,
                                 [&](const Bound &old) {
                                   return old.serial == bound.serial;
                                 })
                 : join.isInside(bound.length))
        return &bound;
  return nullptr;
}

static Report describeClash(const Join &join, StringRef subject,
                            const Variable &earlier, const Variable &later) {
  auto [a, b] = findClash(join, &earlier.object, &later.object);
  SourceRange here = later.assignedAt ? later.assignedAt : join.range;
  SourceRange there = earlier.assignedAt ? earlier.assignedAt : join.range;
  StringRef when =
      join.isLoop ? "from one iteration to the next" : "on every path";
  auto isReshaped = [](const Object *object) {
    return object->is<View>() &&
           object->as<View>()->memory.getDefiningOp<tile::ViewOp>();
  };
  if (a->is<View>() && b->is<View>() && (isReshaped(a) || isReshaped(b)))
    return Report::error(
        here,
        "{} must be one slice or reshape {}; choose its bounds "
        "here, and take it afterwards",
        subject, when);
  if (haveSameType(*a, *b))
    return Report::error(
        here,
        "{} is a scratch or a function that is made under a run-time "
        "condition, and cannot outlive it; make it beforehand",
        subject);
  if (a->is<View>() && b->is<View>() &&
      a->as<View>()->memory != b->as<View>()->memory)
    return Report::error(
        here,
        "{} must be one tensor {}, but may be '{}' or '{}'; index each "
        "of them, and choose between the tiles",
        subject, when, a->as<View>()->name, b->as<View>()->name);

  if (const Bound *bound = findNewBound(join, *a, *b)) {
    Report report =
        Report::error(here,
                      "{} must keep its length {}, but takes the length of "
                      "'{}' here",
                      subject, when, bound->name);
    report.note(there, "here it is {}, and '{}' may have fewer positions",
                describe(*a), bound->name);
    if (const auto *tile = b->as<Tile>();
        join.isLoop && !join.isInside(bound->length)) {
      auto entries = llvm::map_range(tile->shape, [](const Axis &axis) {
        return axis.isFull() ? std::to_string(axis.capacity)
                             : axis.bounds.front().name.abbreviate();
      });
      return report.note(
          {}, "start it with that length, as 'zeros([{}], {})' or 'trim' does",
          llvm::join(entries, ", "), getName(tile->type));
    }
    if (later.addend)
      return report
          .note(later.addend,
                "to count the missing positions as zero, write "
                "'pad({}, 0)'",
                later.addend)
          .surround(later.addend, "pad(", ", 0)");
    return report.note({},
                       "fill the missing positions of what '{}' indexes, with "
                       "'pad(x, value)'",
                       bound->name);
  }
  Report report =
      Report::error(here, "{} must keep one type {}, but {} {} here", subject,
                    when, a == &earlier.object ? "is" : "holds", describe(*b));
  report.note(there, "here it is {}", describe(*a));
  if (a->is<None>() || b->is<None>())
    return report.note(
        {}, "None cannot be chosen at run time; give a value on every path");
  if (a->is<Tile>() || b->is<Tile>())
    return report.note(
        {}, "give both one type and shape: '.to' converts, 'pad' and 'trim' "
            "change spans, and 'zeros([m, n], f32)' starts with them");
  return report.note(
      {}, "only numbers, tiles and positions can vary at run time; make the "
          "choice with a constant, or loop with 'static_range'");
}

Unreadable Join::explain(StringRef name,
                         ArrayRef<const Variable *> variables) const {
  const Variable *earlier = variables.front(), *later = variables.back();
  auto clashes = [&](const Variable *a, const Variable *b) {
    return !unify({&a->object, &b->object});
  };
  // If the first agrees with each of the rest, it is a constant and they clash.
  for (size_t i = 0; i < variables.size() && !e.isHalted(); ++i) {
    ArrayRef<const Variable *> rest = variables.drop_front(i + 1);
    const auto *found = llvm::find_if(rest, [&](const Variable *other) {
      return clashes(variables[i], other);
    });
    if (found != rest.end()) {
      earlier = variables[i];
      later = *found;
      break;
    }
  }
  std::string subject = name.empty()
                            ? llvm::formatv("the value of '{}'", range).str()
                            : llvm::formatv("'{}'", name).str();
  return {Unreadable::Why::Reported, range,
          std::make_shared<Report>(
              describeClash(*this, subject, *earlier, *later))};
}

} // namespace tilec::frontend
