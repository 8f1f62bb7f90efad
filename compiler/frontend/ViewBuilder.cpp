#include "compiler/frontend/ViewBuilder.h"

using namespace mlir;

namespace tilec::frontend {

/// How many of the lowest bits of an `i64` are surely 0.
static unsigned countZeros(const Emitter &e, Value value, unsigned depth = 8) {
  if (std::optional<int64_t> constant = matchInteger(value))
    return llvm::countr_zero(static_cast<uint64_t>(*constant));
  if (unsigned known = e.extentZeros.lookup(value))
    return known;
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value == loop.getInductionVar() && depth > 0)
    return std::min(countZeros(e, loop.getLowerBound(), depth - 1),
                    countZeros(e, loop.getStep(), depth - 1));
  Operation *op = value.getDefiningOp();
  if (depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                       arith::MinSIOp, arith::MaxSIOp>(op))
    return 0;
  unsigned a = countZeros(e, op->getOperand(0), depth - 1),
           b = countZeros(e, op->getOperand(1), depth - 1);
  return isa<arith::MulIOp>(op) ? a + b : std::min(a, b);
}

int findAlignment(const Emitter &e, Value count, ElementType type) {
  unsigned zeros =
      std::min(countZeros(e, count), llvm::Log2_32(kFullAlignment));
  return std::min(kFullAlignment, getInfo(type).bytes << zeros);
}

ViewBuilder::ViewBuilder(Emitter &e, const View &source)
    : e(e), b(e.getLocation(), e.builder), view(source),
      offset(e.createIndex(0)),
      strides(e.create<tile::AddressOp>(source.memory).getStrides()) {
  auto type = cast<tile::MemoryType>(source.memory.getType());
  unitDim = type.getUnitDim();
  alignment = type.getAlignment();
  isMappable = type.getMappable();
  if (unitDim >= 0)
    strides[unitDim] = e.createIndex(1);
  if (type.getWholeRows())
    wholeRow = source.dims[unitDim].extent;
}

unsigned ViewBuilder::addDim(View::Dim dim, Value stride) {
  view.dims.push_back(dim);
  strides.push_back(stride);
  return view.dims.size() - 1;
}

unsigned ViewBuilder::addIdleDim() {
  return addDim({e.createIndex(1), true}, e.createIndex(kFullAlignment));
}

View ViewBuilder::finish(bool isWhole) {
  constexpr size_t kMappableRank = 5;
  SmallVector<unsigned> order;
  for (auto [number, dim] : llvm::enumerate(view.dims))
    if (dim.index)
      order.push_back(number);
  llvm::append_range(order, view.free);

  View result = view;
  result.dims.clear();
  result.free.clear();
  SmallVector<Value> extents, kept;
  int unit = -1;
  for (auto [place, number] : llvm::enumerate(order)) {
    if (!result.dims.emplace_back(view.dims[number]).index)
      result.free.push_back(place);
    extents.push_back(view.dims[number].extent);
    kept.push_back(strides[number]);
    if (std::cmp_equal(number, unitDim))
      unit = static_cast<int>(place);
  }
  int aligned = unit < 0 ? getInfo(view.type).bytes : alignment;
  auto type = b.getType<tile::MemoryType>(
      order.size(), e.getType(view.type), unit, aligned,
      unit >= 0 && order.size() > 1 &&
          (extents[unit] == wholeRow ||
           findAlignment(e, extents[unit], view.type) >= aligned),
      isMappable && aligned == kFullAlignment && order.size() <= kMappableRank);
  result.memory = tile::ViewOp::create(b, type, view.memory, offset, extents,
                                       kept, isWhole);
  return result;
}

} // namespace tilec::frontend
