/// `assert_disjoint`, as arithmetic on addresses that the host does.

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Division.h"
#include "dialects/tile/TileOps.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace tilec::frontend {
namespace {

/// Where the elements of a view lie, all in bytes.
struct Footprint {
  Footprint(Emitter &e, const View &view);

  /// The first byte and the count of bytes that the view reaches, counting only
  /// the dimensions whose strides `period` does not divide, if it is given.
  std::pair<Value, Value> getReach(Emitter &e, Value period = {}) const;

  int64_t elementBytes;
  Value address, isEmpty;
  SmallVector<Value> extents, strides;
};

} // namespace

Footprint::Footprint(Emitter &e, const View &view)
    : elementBytes(getInfo(view.type).bytes), isEmpty(e.createBool(false)) {
  auto place = e.create<tile::AddressOp>(view.memory);
  auto getStride = [&](size_t dim) {
    return e.multiply(place.getStrides()[dim], e.createIndex(elementBytes));
  };
  address = place.getAddress();
  for (auto [number, dim] : llvm::enumerate(view.dims)) {
    // Outside its tensor a view has no elements.
    Value first = dim.index ? dim.index : e.createIndex(0);
    isEmpty = e.create<arith::OrIOp>(
        isEmpty, e.compare(CmpIPredicate::uge, first, dim.extent));
    address = e.add(address, e.multiply(first, getStride(number)));
  }
  for (unsigned dim : view.free) {
    extents.push_back(view.dims[dim].extent);
    strides.push_back(getStride(dim));
  }
}

std::pair<Value, Value> Footprint::getReach(Emitter &e, Value period) const {
  Value zero = e.createIndex(0), first = address;
  Value count = e.createIndex(elementBytes);
  for (auto [extent, stride] : llvm::zip_equal(extents, strides)) {
    Value span = e.multiply(e.subtract(extent, e.createIndex(1)), stride);
    if (period)
      span = e.select(e.compare(CmpIPredicate::eq,
                                e.create<arith::RemSIOp>(stride, period), zero),
                      zero, span);
    first = e.add(first, e.create<arith::MinSIOp>(span, zero));
    count = e.add(count, e.create<math::AbsIOp>(span));
  }
  return {first, count};
}

/// Slices of one tensor interleave, but keep to their own parts of each period
/// of one of its strides.
static Value areInterleaved(Emitter &e, const Footprint &a,
                            const Footprint &b) {
  Value result = e.createBool(false);
  for (Value stride : llvm::concat<const Value>(a.strides, b.strides)) {
    Value period = e.create<arith::MaxSIOp>(e.create<math::AbsIOp>(stride),
                                            e.createIndex(1));
    auto [aFirst, aCount] = a.getReach(e, period);
    auto [bFirst, bCount] = b.getReach(e, period);
    Value gap = createDivision(e, Division::Remainder, /*isSigned=*/true,
                               e.subtract(bFirst, aFirst), period);
    result = e.create<arith::OrIOp>(
        result, e.create<arith::AndIOp>(
                    e.compare(CmpIPredicate::sge, gap, aCount),
                    e.compare(CmpIPredicate::sle, e.add(gap, bCount), period)));
  }
  return result;
}

static Value areSame(Emitter &e, const Footprint &a, const Footprint &b) {
  if (a.elementBytes != b.elementBytes || a.extents.size() != b.extents.size())
    return e.createBool(false);
  Value result = e.compare(CmpIPredicate::eq, a.address, b.address);
  auto require = [&](Value x, Value y) {
    result =
        e.create<arith::AndIOp>(result, e.compare(CmpIPredicate::eq, x, y));
  };
  for (size_t dim : llvm::seq(a.extents.size())) {
    // The stride along an extent of 1 means nothing.
    Value steps = e.subtract(a.extents[dim], e.createIndex(1));
    require(a.extents[dim], b.extents[dim]);
    require(e.multiply(a.strides[dim], steps),
            e.multiply(b.strides[dim], steps));
  }
  return result;
}

/// Each step must clear all that the smaller steps can reach.
static void checkAlone(Emitter &e, const Operand &written) {
  const View &view = *written.as<View>();
  if (!e.mayOverlap || !isa<BlockArgument>(tile::getStorage(view.memory)))
    return;
  Footprint a(e, view);
  Value zero = e.createIndex(0), one = e.createIndex(1),
        isApart = e.createBool(true);
  auto getSize = [&](size_t dim) -> Value {
    return e.create<math::AbsIOp>(a.strides[dim]);
  };
  for (size_t dim : llvm::seq(a.extents.size())) {
    Value reach = zero;
    for (size_t other : llvm::seq(a.extents.size()))
      if (other != dim)
        reach = e.add(
            reach,
            e.select(
                e.compare(CmpIPredicate::sle, getSize(other), getSize(dim)),
                e.multiply(getSize(other), e.subtract(a.extents[other], one)),
                zero));
    isApart = e.create<arith::AndIOp>(
        isApart, e.create<arith::OrIOp>(
                     e.compare(CmpIPredicate::eq, a.extents[dim], one),
                     e.compare(CmpIPredicate::sgt, getSize(dim), reach)));
  }
  e.create<tile::AssertOp>(
      e.create<arith::OrIOp>(isApart, a.isEmpty),
      llvm::formatv(
          "'{}' is written, and may share memory with itself; pass a copy",
          written.range)
          .str(),
      /*blames_arguments=*/true);
}

static void checkPair(Emitter &e, const Operand &written, const Operand &other,
                      bool allowsSame) {
  const View &first = *written.as<View>(), &second = *other.as<View>();
  Value x = tile::getStorage(first.memory), y = tile::getStorage(second.memory);
  if (x != y &&
      !(e.mayOverlap && isa<BlockArgument>(x) && isa<BlockArgument>(y)))
    return;
  Footprint a(e, first), b(e, second);
  auto [aFirst, aCount] = a.getReach(e);
  auto [bFirst, bCount] = b.getReach(e);
  Value isApart = e.create<arith::OrIOp>(
      e.compare(CmpIPredicate::ule, e.add(aFirst, aCount), bFirst),
      e.compare(CmpIPredicate::ule, e.add(bFirst, bCount), aFirst));
  for (Value isEmpty : {a.isEmpty, b.isEmpty})
    isApart = e.create<arith::OrIOp>(isApart, isEmpty);
  if (allowsSame)
    isApart = e.create<arith::OrIOp>(isApart, areSame(e, a, b));

  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPointToStart(
      e.create<scf::IfOp>(isApart, /*withElseRegion=*/true).elseBlock());
  e.create<tile::AssertOp>(
      areInterleaved(e, a, b),
      llvm::formatv("'{}' is written, and may share memory with '{}'; pass {}",
                    written.range, other.range,
                    allowsSame ? "the very same view, or a copy" : "a copy")
          .str(),
      /*blames_arguments=*/true);
}

static Object assertDisjoint(Call &call) {
  Emitter &e = call.e;
  if (e.isOnDevice)
    return e.error(e.site,
                   "'{}' is for host code; move it out of the 'grid' loop",
                   call.name);
  FailureOr<bool> allowsSame = call.getFlag(1, "in_place");
  std::vector<Operand> tensors = call.arguments;
  tensors.erase(tensors.begin() + 1);
  for (const Operand &tensor : tensors)
    if (!tensor.is<View, None>())
      return e.error(tensor.range, "'{}' compares tensors, but '{}' is {}",
                     call.name, tensor.range, describe(tensor));
  if (failed(allowsSame))
    return failure();
  if (tensors.front().is<None>())
    return None{};
  checkAlone(e, tensors.front());
  for (const Operand &other : llvm::drop_begin(tensors))
    if (other.is<View>())
      checkPair(e, tensors.front(), other, *allowsSame);
  return None{};
}

ArrayRef<Builtin> getOverlapBuiltins() {
  static constexpr Builtin kBuiltin{
      "assert_disjoint", "written, *others, in_place=False",
      "In host code, fails the call if `written` may share an element with "
      "itself or with any of `others`. `in_place=True` allows the very same "
      "view.",
      assertDisjoint};
  return kBuiltin;
}

} // namespace tilec::frontend
