#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace tilec::tilegpu {

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<Digits> axes;
  auto parseDigit = [&]() -> ParseResult {
    Digit &digit = axes.back().emplace_back(Digit::reg(1));
    if (succeeded(parser.parseOptionalKeyword("reg")))
      return parser.parseInteger(digit.size);
    digit.unit = succeeded(parser.parseOptionalKeyword("lane")) ? Unit::Lane
                                                                : Unit::Warp;
    return failure((digit.unit == Unit::Warp && parser.parseKeyword("warp")) ||
                   parser.parseInteger(digit.size) || parser.parseStar() ||
                   parser.parseInteger(digit.stride));
  };
  auto parseAxis = [&] {
    axes.emplace_back();
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                          parseDigit);
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseAxis))
    return {};
  return get(parser.getContext(), Layout(axes));
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getValue() << '>';
}

Layout getLayout(Type type) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getTile();
  if (auto columns = dyn_cast<ColumnsType>(type))
    type = columns.getTile();
  if (auto tile = dyn_cast<RankedTensorType>(type))
    return cast<LayoutAttr>(tile.getEncoding()).getValue();
  return {};
}

RankedTensorType withLayout(Type tile, const Layout &layout) {
  return cast<RankedTensorType>(tile).cloneWithEncoding(
      LayoutAttr::get(tile.getContext(), layout));
}

int64_t countColumns(const Layout &layout, Type element) {
  // Lanes that share a row lie side by side in it.
  return layout.count(Unit::Register) *
         layout.count(layout.getRank() - 1, Unit::Lane) *
         tile::getElementBytes(element) / 4;
}

int64_t ColumnsType::count() const {
  return countColumns(getLayout(getTile()), getTile().getElementType());
}

/// The rows after which a swizzle repeats.
constexpr int64_t kSwizzleRows = 8;

BufferType BufferType::getFor(Type tile, unsigned inner) {
  ArrayRef<int64_t> shape = tile::getShape(tile);
  int64_t elementBytes = tile::getElementBytes(tile),
          bytes = shape[inner] * elementBytes;
  int64_t rowBytes = 128;
  if (shape.size() == 1)
    rowBytes = std::min<int64_t>(llvm::alignTo(bytes, 16),
                                 kLongestBoxSide * elementBytes);
  else
    while (rowBytes > 32 && llvm::alignTo(bytes, 32) % rowBytes != 0)
      rowBytes /= 2;
  return get(tile.getContext(), shape, getElementTypeOrSelf(tile), inner,
             rowBytes);
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType,
                                 unsigned inner, int64_t rowBytes) {
  if (inner >= shape.size() || rowBytes < 16 || rowBytes % 16 != 0)
    return emitError() << "a buffer needs an inner axis, and rows of a "
                          "multiple of 16 bytes";
  return success();
}

Type BufferType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape;
  Type element;
  unsigned inner = 0;
  int64_t rowBytes = 0;
  SMLoc place = parser.getCurrentLocation();
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseComma() ||
      parser.parseKeyword("inner") || parser.parseInteger(inner) ||
      parser.parseComma() || parser.parseKeyword("row_bytes") ||
      parser.parseInteger(rowBytes) || parser.parseGreater())
    return {};
  return parser.getChecked<BufferType>(
      place, parser.getContext(), ArrayRef(shape), element, inner, rowBytes);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << 'x' << getElementType() << ", inner " << getInner()
          << ", row_bytes " << getRowBytes() << '>';
}

ShapedType BufferType::cloneWith(std::optional<ArrayRef<int64_t>> shape,
                                 Type element) const {
  return get(getContext(), shape.value_or(getShape()), element, getInner(),
             getRowBytes());
}

bool BufferType::isSwizzled() const {
  return getShape().size() > 1 &&
         llvm::is_contained({32, 64, 128}, getRowBytes());
}

int64_t BufferType::getSlabWidth() const {
  return getRowBytes() / tile::getElementBytes(getElementType());
}

int64_t BufferType::getSlabCount() const {
  return llvm::divideCeilSigned(getShape()[getInner()], getSlabWidth());
}

int64_t BufferType::getRowCount() const {
  return llvm::product_of(getShape()) / getShape()[getInner()];
}

int64_t BufferType::getSlabBytes() const {
  int64_t rows = isSwizzled() ? kSwizzleRows : 1;
  return llvm::divideCeilSigned(getRowCount(), rows) * rows * getRowBytes();
}

int64_t BufferType::getAlignment() const {
  return isSwizzled() ? kSwizzleRows * getRowBytes() : 128;
}

int64_t BufferType::getOffset(ArrayRef<int64_t> position) const {
  int64_t row = 0, column = position[getInner()];
  for (auto [axis, size] : llvm::enumerate(getShape()))
    if (axis != getInner())
      row = (row * size) + position[axis];
  return (column / getSlabWidth() * getSlabBytes()) + (row * getRowBytes()) +
         (column % getSlabWidth() * tile::getElementBytes(getElementType()));
}

BufferType BufferType::getTransposed() const {
  Position shape(getShape());
  unsigned last = shape.size() - 1;
  std::swap(shape[last - 1], shape[last]);
  return get(getContext(), shape, getElementType(),
             getInner() == last ? last - 1 : last, getRowBytes());
}

int64_t RingType::getAlignment() const {
  int64_t alignment = 1;
  for (Type buffer : getBuffers())
    alignment = std::max(alignment, cast<BufferType>(buffer).getAlignment());
  return alignment;
}

int64_t RingType::getBufferOffset(size_t index) const {
  uint64_t offset = 0;
  for (Type buffer : getBuffers().take_front(index))
    offset +=
        llvm::alignTo(cast<BufferType>(buffer).getBytes(), getAlignment());
  return static_cast<int64_t>(offset);
}

SmallVector<BufferType> getExchangeBuffers(Operation *op) {
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  unsigned axis = reduce ? reduce.getAxis() : cast<tile::ScanOp>(op).getAxis();
  Layout layout = getLayout(op->getOperand(0));
  if (layout.count(axis, Unit::Warp) == 1)
    return {};
  // Surplus on the other axes is kept, so that no access needs a predicate.
  Position shape =
      llvm::map_to_vector<4>(llvm::seq(layout.getRank()),
                             [&](unsigned i) { return layout.getExtent(i); });
  shape[axis] = reduce && reduce.getCommutative()
                    ? layout.count(axis, Unit::Warp)
                    : shape[axis] / layout.getWarpSpan(axis);
  return llvm::map_to_vector(op->getResultTypes(), [&](Type result) {
    // One slab, since a swizzled one is padded to 8 rows.
    return BufferType::get(
        op->getContext(), shape, getElementTypeOrSelf(result), shape.size() - 1,
        llvm::alignTo(shape.back() * tile::getElementBytes(result), 16));
  });
}

Footprint getFootprint(Operation *op) {
  if (auto scratch = dyn_cast<tile::ScratchOp>(op)) {
    int64_t bytes = tile::getElementBytes(scratch.getType().getElementType());
    for (Value extent : llvm::reverse(scratch.getExtents()))
      bytes = llvm::alignTo(bytes * getConstantIntValue(extent).value_or(0),
                            scratch.getType().getAlignment());
    return {static_cast<int64_t>(llvm::alignTo(bytes, 16)), 16};
  }
  if (auto alloc = dyn_cast<AllocOp>(op))
    return {hasMailbox(op) ? 2 * static_cast<int64_t>(llvm::alignTo(
                                     alloc.getType().getBytes(),
                                     alloc.getType().getAlignment()))
                           : alloc.getType().getBytes(),
            alloc.getType().getAlignment()};
  if (auto ring = dyn_cast<RingOp>(op))
    return {ring.getStagesAttr().getInt() * ring.getType().getStageBytes(),
            ring.getType().getAlignment()};
  if (auto store = dyn_cast<BulkStoreOp>(op))
    return {op->getParentOfType<ProgramOp>().getPlan().getWarps() *
                static_cast<int64_t>(llvm::alignTo(
                    store.getSlots() * store.getPiece().getBytes(), 1024)),
            1024};
  if (!isa<tile::ReduceOp, tile::ScanOp>(op))
    return {};
  // An exchange's buffers lie as those of a ring's stage do.
  auto stage = RingType::get(op->getContext(),
                             llvm::to_vector_of<Type>(getExchangeBuffers(op)));
  int64_t bytes = stage.getStageBytes();
  return {hasMailbox(op) ? 2 * (bytes + kBarrierBytes) : bytes,
          stage.getAlignment()};
}

} // namespace tilec::tilegpu
