#include "compiler/frontend/Lists.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::frontend {

const View *getMembers(const Object &list) {
  return list.is<List>() ? list.as<List>()->item.get().front().as<View>()
                         : nullptr;
}

/// Extents that one kernel declares alike have been checked to agree. They
/// share a value in `extents`, if that is given, so that later passes can tell.
static Object fill(Emitter &e, const Object &form, Value index,
                   llvm::StringMap<Value> *extents) {
  if (form.is<None>())
    return Tile{index, ElementType::I64};
  if (const auto *tuple = form.as<Tuple>()) {
    std::vector<Object> parts;
    for (const Object &part : tuple->get())
      parts.push_back(fill(e, part, index, extents));
    return Tuple(std::move(parts));
  }
  View view = *form.as<View>();
  auto member = e.create<tile::MemberOp>(view.memory, index);
  view.memory = member.getMemory();
  for (auto [dim, own] : llvm::zip_equal(view.dims, member.getExtents()))
    if (const ExtentExpr *declared = std::exchange(dim.declared, nullptr))
      dim.extent =
          extents
              ? extents->try_emplace(formatExtent(*declared), own).first->second
              : Value(own);
  return view;
}

Object takeItem(Emitter &e, const List &list, Value index) {
  if (e.isOnDevice)
    return e.error(e.site,
                   "only host code can take a member of a list; put the "
                   "'grid' loop inside the loop over the list");
  llvm::StringMap<Value> extents;
  return fill(e, list.item.get().front(), index,
              list.owner ? &extents : nullptr);
}

Object subscriptList(Emitter &e, const Operand &list, ArrayRef<Index> indices) {
  if (indices.size() != 1 || indices.front().kind != Index::Kind::Object)
    return e.error(
        e.site,
        "'{0}' is a list, and takes one integer; loop over a part of "
        "it with 'for i in range(start, len({0}))'",
        list.range);
  const Operand &given = indices.front().object;
  FailureOr<Value> index = expectIndex(e, given, "an index into a list");
  if (failed(index))
    return failure();
  Value length = list.as<List>()->length, position = *index;
  if (given.is<Integer>() && given.as<Integer>()->isNegative())
    position = e.add(length, position);
  e.create<tile::AssertOp>(
      e.compare(arith::CmpIPredicate::ult, position, length),
      llvm::formatv("'{}' is outside the list '{}'", given.range, list.range)
          .str(),
      /*blames_arguments=*/true);
  return takeItem(e, *list.as<List>(), position);
}

Object zip(Emitter &e, ArrayRef<Operand> sequences, bool counts) {
  if (sequences.empty())
    return Tuple({});
  const Operand &first = sequences.front();
  for (const Operand &sequence : sequences) {
    if (!sequence.is<List, Tuple>())
      return e.error(sequence.range,
                     "expected a list of tensors or a tuple, but '{}' is {}",
                     sequence.range, describe(sequence));
    if (!sequence.hasSameKind(first) ||
        (first.is<Tuple>() &&
         sequence.as<Tuple>()->get().size() != first.as<Tuple>()->get().size()))
      return e.error(
          sequence.range,
          "'zip' needs equal lengths, but '{}' is {}, and '{}' is {}",
          first.range, describe(first), sequence.range, describe(sequence));
  }
  auto makeItem = [&](size_t position, const Object &count) {
    std::vector<Object> parts(counts, count);
    for (const Operand &sequence : sequences)
      parts.push_back((sequence.is<List>() ? sequence.as<List>()->item
                                           : *sequence.as<Tuple>())
                          .get()[position]);
    return makeTuple(e, std::move(parts));
  };
  if (const auto *list = first.as<List>()) {
    Object item = makeItem(0, None{});
    bool hasOneOwner = llvm::all_of(sequences, [&](const Operand &sequence) {
      return sequence.as<List>()->owner == list->owner;
    });
    return item.isUnknown() ? item
                            : List{Tuple({item}), list->length,
                                   hasOneOwner ? list->owner : nullptr};
  }
  std::vector<Object> items;
  for (int64_t i = 0; i < std::ssize(first.as<Tuple>()->get()); ++i)
    if (items.emplace_back(makeItem(i, makeInteger(i))).isUnknown())
      return failure();
  return makeTuple(e, std::move(items));
}

} // namespace tilec::frontend
