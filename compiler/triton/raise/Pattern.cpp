#include "compiler/triton/raise/Pattern.h"

using namespace mlir;

namespace tilec::triton {

Frame getFrame(tile::AccessOpInterface access) {
  Frame frame;
  for (auto [axis, size] : llvm::enumerate(tile::getShape(access.getTile())))
    frame.push_back(size > 1 ? static_cast<int64_t>(axis) : -1);
  return frame;
}

Value findFill(tile::LoadOp load) {
  Value other = load.getOther();
  if (!other)
    return nullptr;
  while (auto broadcast = other.getDefiningOp<tile::BroadcastOp>())
    other = broadcast.getSource();
  if (SplatElementsAttr splat; matchPattern(other, m_Constant(&splat))) {
    TileBuilder b(load);
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  }
  return tile::getShape(other).empty() ? other : nullptr;
}

std::optional<Polynomial> findUpperLimit(const Symbols &symbols,
                                         const Comparison &comparison,
                                         int64_t axis) {
  Polynomial start = comparison.less - symbols.getCoordinate(axis);
  if (symbols.getAxes(start) != 0 || symbols.getAxes(comparison.greater) != 0)
    return std::nullopt;
  return comparison.greater - start;
}

std::optional<Polynomial> findLowerLimit(const Symbols &symbols,
                                         const Comparison &comparison,
                                         int64_t axis) {
  Polynomial start = comparison.greater - symbols.getCoordinate(axis);
  if (symbols.getAxes(start) != 0 || symbols.getAxes(comparison.less) != 0)
    return std::nullopt;
  return comparison.less + 1 - start;
}

static std::optional<Comparison> readComparison(arith::CmpIOp compare,
                                                const Frame &frame,
                                                Symbols &symbols,
                                                Reader &reader) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return std::nullopt;
  Comparison read{reader.readExact(compare.getLhs(), frame),
                  reader.readExact(compare.getRhs(), frame)};
  if (predicate == sgt || predicate == sge)
    std::swap(read.less, read.greater);
  if (predicate == slt || predicate == sgt)
    return read;
  bool movesLess = symbols.getAxes(read.less) == 0;
  Polynomial &moved = movesLess ? read.less : read.greater;
  Interval range = symbols.bound(moved);
  if (range.slack == Interval::Slack::Wide)
    return std::nullopt;
  symbols.proof.assumeWithin(range, -Proof::kExact, Proof::kExact);
  moved += movesLess ? -1 : 1;
  return read;
}

static void readMask(Value mask, Frame frame, Pattern &pattern,
                     Symbols &symbols, Reader &reader) {
  while (lookThroughShape(mask, frame)) {
  }
  if (matchPattern(mask, m_One()))
    return;
  if (auto both = mask.getDefiningOp<arith::AndIOp>();
      both && pattern.comparisons.size() + pattern.conditions.size() < 32) {
    for (Value part : both->getOperands())
      readMask(part, frame, pattern, symbols, reader);
    return;
  }
  auto compare = mask.getDefiningOp<arith::CmpIOp>();
  std::optional<Comparison> comparison =
      compare && !frame.empty()
          ? readComparison(compare, frame, symbols, reader)
          : std::nullopt;
  if (comparison)
    pattern.comparisons.push_back(*comparison);
  else
    pattern.conditions.emplace_back(mask, frame);
}

/// Frees a comparison of `axis` if it holds for all of that or for none.
static void coarsen(Comparison &comparison, int64_t axis,
                    const Symbols &symbols) {
  Polynomial coordinate = symbols.getCoordinate(axis);
  int64_t size = symbols.getShape()[axis];
  if (symbols.getDivisor(comparison.less - coordinate) >= size &&
      symbols.getDivisor(comparison.greater) >= size)
    comparison.less -= coordinate;
}

/// The axes along which more varies than the address.
static Axes findBusyAxes(tile::AccessOpInterface access, const Pattern &pattern,
                         const Symbols &symbols) {
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (!load || (load.getOther() && !findFill(load)))
    return symbols.getAxes(getFrame(access));
  Axes axes = 0;
  for (const auto &[less, greater] : pattern.comparisons)
    axes |= symbols.getAxes(less) | symbols.getAxes(greater);
  for (const Frame &frame : llvm::make_second_range(pattern.conditions))
    axes |= symbols.getAxes(frame);
  return axes;
}

Pattern readPattern(tile::AccessOpInterface access, Symbols &symbols,
                    Reader &reader) {
  Pattern pattern;
  Polynomial offset = reader.read(access.getOffsets()[0], getFrame(access));
  if (Value mask = access.getMask())
    readMask(mask, getFrame(access), pattern, symbols, reader);
  pattern.rest = offset;
  pattern.strides.resize(symbols.getShape().size());
  for (auto [axis, stride] : llvm::enumerate(pattern.strides)) {
    Polynomial along = symbols.selectVarying(offset, only(axis));
    Split split = symbols.getSplit();
    if (along.isZero() ||
        (split.axis >= 0 && std::cmp_equal(axis, split.axis + 1)))
      for (Comparison &comparison : pattern.comparisons)
        coarsen(comparison, axis, symbols);
    std::optional<Polynomial> step = along.divide(symbols.getCoordinate(axis));
    if (!step || !symbols.isHost(*step) || step->getConstant().value_or(1) < 1)
      continue;
    stride = *step;
    pattern.spans |= only(axis);
    pattern.rest -= along;
    if (stride == 1)
      pattern.unitAxis = static_cast<int64_t>(axis);
  }
  pattern.kept =
      symbols.getAxes(offset) | findBusyAxes(access, pattern, symbols);
  // Beside a gather, spans are worth having only for their vectors.
  if (pattern.unitAxis < 0 && pattern.spans != pattern.kept) {
    pattern.spans = 0;
    pattern.rest = offset;
  }
  return pattern;
}

} // namespace tilec::triton
