// An access that takes steps along its rows moves one element at a time. So a
// load reads the whole run, and keeps its part of it, and stores that together
// fill a run become one:
//
//   x[0::2], x[1::2]             x[:][0::2], x[:][1::2]
//   y[0::2], y[1::2] = u, v      y[:] = reshape(stack([u, v], -1), [-1])

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/IndexAnalysis.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Views.h"
#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include <map>

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_JOININTERLEAVED
#include "compiler/transforms/Passes.h.inc"

constexpr int64_t kLongestStep = 4, kVectorBytes = 16;
/// A thread would hold too much of a longer run.
constexpr int64_t kMostElements = 16384;

static Value addConstant(TileBuilder &b, Value base, int64_t constant) {
  return base ? b.add(base, constant) : b.i64(constant);
}

static bool isSimple(tile::AccessOpInterface access, unsigned dim) {
  int64_t step = access.getSteps()[dim];
  return access.getAxes()[dim] >= 0 && step > 1 && step <= kLongestStep &&
         !access.getMask() && !access.isGather() &&
         step * llvm::product_of(tile::getShape(access.getTile())) <=
             kMostElements;
}

/// Each join has scaled its own.
static bool isSameLength(Value one, Value other) {
  auto first = one.getDefiningOp<arith::MulIOp>(),
       second = other.getDefiningOp<arith::MulIOp>();
  return isEqualConstantIntOrValue(one, other) ||
         (first && second && first.getLhs() == second.getLhs() &&
          isEqualConstantIntOrValue(first.getRhs(), second.getRhs()));
}

/// Whether two accesses differ only by a constant along `dim`.
static bool areAlike(tile::AccessOpInterface one, tile::AccessOpInterface other,
                     unsigned dim) {
  return haveOneIndexing(one, other) && one.getAxes() == other.getAxes() &&
         one.getSteps() == other.getSteps() &&
         one.getTile().getType() == other.getTile().getType() &&
         one.getLengthAxes() == other.getLengthAxes() &&
         llvm::equal(one.getLengths(), other.getLengths(), isSameLength) &&
         llvm::equal(one.getExtents(), other.getExtents()) &&
         llvm::all_of(llvm::seq(one.getAxes().size()), [&](size_t each) {
           auto first = splitConstant(one.getOffsets()[each]),
                second = splitConstant(other.getOffsets()[each]);
           return each == dim ? first.first == second.first : first == second;
         });
}

/// Makes `op` take every position from `offset` on along `dim`, and gives the
/// type of its tile then.
static Type fillSteps(TileBuilder &b, auto op, unsigned dim, Value offset) {
  SmallVector<int64_t> steps(op.getSteps()),
      shape(tile::getShape(op.getTile()));
  int64_t axis = op.getAxes()[dim], step = std::exchange(steps[dim], 1);
  op.setSteps(steps);
  op.getOffsetsMutable()[dim].set(offset);
  for (auto [along, length] :
       llvm::zip_equal(op.getLengthAxes(), op.getLengthsMutable()))
    if (along == axis)
      length.set(b.mul(length.get(), step));
  shape[axis] *= step;
  return tile::getTileType(shape, getElementTypeOrSelf(op.getTile()));
}

/// Whether the run round `load` is aligned for vectors, and nothing can tell
/// that it is read.
static bool gainsByWholeRun(tile::LoadOp load, const IndexAnalysis &analysis) {
  tile::MemoryType memory = load.getMemory().getType();
  int dim = memory.getUnitDim();
  if (dim < 0 || !isSimple(load, dim) || memory.getAlignment() < kVectorBytes ||
      (load.getOther() && !matchPattern(load.getOther(), m_Constant())) ||
      llvm::any_of(getUsersPastViews(load), llvm::IsaPred<tile::DotOp>))
    return false;
  auto [base, constant] = splitConstant(load.getOffsets()[dim]);
  int64_t step = load.getSteps()[dim],
          width = kVectorBytes / tile::getElementBytes(load.getType());
  return width >= step && width % step == 0 &&
         constant % width < static_cast<uint64_t>(step) &&
         (!base || analysis.get(base).zeros >= llvm::Log2_64(width)) &&
         !isWrittenIn(load->getParentOfType<tile::GridOp>(), load.getMemory());
}

/// `wholes` are the runs that have been loaded so far.
static void loadWholeRun(tile::LoadOp load, SmallVector<tile::LoadOp> &wholes) {
  TileBuilder b(load);
  unsigned dim = load.getMemory().getType().getUnitDim();
  auto [base, constant] = splitConstant(load.getOffsets()[dim]);
  int64_t step = load.getSteps()[dim],
          place = static_cast<int64_t>(constant % step);
  Type part = load.getType(),
       whole = fillSteps(
           b, load, dim,
           addConstant(b, base, static_cast<int64_t>(constant - place)));
  if (SplatElementsAttr other;
      load.getOther() && matchPattern(load.getOther(), m_Constant(&other)))
    load.getOtherMutable().assign(arith::ConstantOp::create(
        b, other.resizeSplat(cast<ShapedType>(whole))));
  load.getTile().setType(whole);
  b.setInsertionPointAfter(load);
  auto slice =
      tile::SliceOp::create(b, part, load, load.getAxes()[dim], place, step);
  load.getTile().replaceAllUsesExcept(slice, slice);
  auto *earlier = llvm::find_if(wholes, [&](tile::LoadOp whole) {
    return whole->getBlock() == load->getBlock() && !whole.getOther() &&
           !load.getOther() && areAlike(whole, load, dim) &&
           splitConstant(whole.getOffsets()[dim]).second ==
               splitConstant(load.getOffsets()[dim]).second;
  });
  if (earlier == wholes.end())
    return wholes.push_back(load);
  slice.getSourceMutable().assign(*earlier);
  load.erase();
}

/// Whether the steps of each access pass over the other's positions, along a
/// dimension other than `dim`.
static bool takeOtherRows(tile::AccessOpInterface one,
                          tile::AccessOpInterface other, unsigned dim) {
  return haveOneIndexing(one, other) &&
         llvm::any_of(
             llvm::seq<unsigned>(one.getAxes().size()), [&](unsigned each) {
               auto first = splitConstant(one.getOffsets()[each]),
                    second = splitConstant(other.getOffsets()[each]);
               int64_t step = one.getSteps()[each];
               return each != dim && step == other.getSteps()[each] &&
                      first.first == second.first &&
                      static_cast<int64_t>(first.second - second.second) %
                              step !=
                          0;
             });
}

/// The stores from `first` on that take turns with it along `dim`, in the order
/// of their places. None unless they leave no gap, and nothing between them can
/// tell.
static SmallVector<tile::StoreOp> findPartners(tile::StoreOp first,
                                               unsigned dim) {
  int64_t step = first.getSteps()[dim];
  std::map<int64_t, tile::StoreOp> partners;
  for (Operation *op = first; op && std::cmp_less(partners.size(), step);
       op = op->getNextNode()) {
    auto store = dyn_cast<tile::StoreOp>(op);
    bool isAlike = store && isSimple(store, dim) && areAlike(store, first, dim);
    if (isAlike ? !partners
                       .try_emplace(
                           splitConstant(store.getOffsets()[dim]).second -
                               splitConstant(first.getOffsets()[dim]).second,
                           store)
                       .second
                : anyWithin(op, [&](Operation *inner) {
                    auto access = dyn_cast<tile::AccessOpInterface>(inner);
                    return acquires(inner) || releases(inner) ||
                           (access &&
                            mayAlias(access.getMemory(), first.getMemory()) &&
                            !takeOtherRows(access, first, dim));
                  }))
      return {};
  }
  if (std::cmp_less(partners.size(), step) ||
      partners.begin()->first <= -step ||
      partners.rbegin()->first != partners.begin()->first + step - 1)
    return {};
  return llvm::to_vector(llvm::make_second_range(partners));
}

/// Leaves the last of `stores` to do the work of all.
static void join(ArrayRef<tile::StoreOp> stores, unsigned dim) {
  tile::StoreOp last =
      *llvm::max_element(stores, [](Operation *one, Operation *other) {
        return one->isBeforeInBlock(other);
      });
  TileBuilder b(last);
  int64_t axis = last.getAxes()[dim];
  Type element = getElementTypeOrSelf(last.getTile());
  SmallVector<int64_t> shape(tile::getShape(last.getTile()));
  shape.insert(shape.begin() + axis + 1, 1);
  auto parts = llvm::map_to_vector(stores, [&](tile::StoreOp store) -> Value {
    return tile::ReshapeOp::create(b, tile::getTileType(shape, element),
                                   store.getTile());
  });
  shape[axis + 1] = std::ssize(stores);
  Value stack = tile::ConcatOp::create(b, tile::getTileType(shape, element),
                                       parts, axis + 1);
  Type whole =
      fillSteps(b, last, dim, tile::StoreOp(stores.front()).getOffsets()[dim]);
  last.getTileMutable().assign(tile::ReshapeOp::create(b, whole, stack));
  for (tile::StoreOp store : stores)
    if (store != last)
      store.erase();
}

/// Joins along the rows first. Along other dimensions it only lets an `Out` go
/// without zeros.
static bool joinSome(Block &block) {
  for (tile::StoreOp store : block.getOps<tile::StoreOp>()) {
    int unitDim = store.getMemory().getType().getUnitDim();
    if (unitDim < 0 || tile::getShape(store.getTile()).size() > 4)
      continue;
    for (int dim : llvm::seq<int>(store.getAxes().size()))
      if (isSimple(store, dim) &&
          (dim == unitDim || store.getSteps()[unitDim] == 1))
        if (SmallVector<tile::StoreOp> partners = findPartners(store, dim);
            !partners.empty()) {
          join(partners, dim);
          return true;
        }
  }
  return false;
}

namespace {
struct JoinInterleaved : impl::JoinInterleavedBase<JoinInterleaved> {
  void runOnOperation() override {
    SmallVector<tile::LoadOp> loads;
    getOperation()->walk([&](tile::LoadOp load) {
      if (llvm::any_of(load.getSteps(),
                       [](int64_t step) { return step > 1; }) &&
          gainsByWholeRun(load, getAnalysis<IndexAnalysis>()))
        loads.push_back(load);
    });
    for (SmallVector<tile::LoadOp> wholes; tile::LoadOp load : loads)
      loadWholeRun(load, wholes);
    getOperation()->walk([](Block *block) {
      while (joinSome(*block)) {
      }
    });
  }
};
} // namespace
} // namespace tilec
