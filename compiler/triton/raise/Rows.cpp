#include "compiler/triton/raise/Placement.h"

using namespace mlir;

namespace tilec::triton {
namespace {

class RowBuilder {
public:
  RowBuilder(Symbols &symbols, const Pattern &pattern)
      : symbols(symbols), proof(symbols.proof), pattern(pattern) {}

  std::optional<Placement> build(const Memory &memory);

private:
  /// Whether all of a term must go to the row: no interval would keep it among
  /// the columns.
  bool needsRow(const Polynomial &variable) {
    return symbols.getAxes(variable) != 0 || !symbols.bound(variable).isTight();
  }
  void choosePitch(const Polynomial &offset);
  void deal(const Symbols::Term &term);

  Symbols &symbols;
  Proof &proof;
  const Pattern &pattern;
  Polynomial pitch, row, column;
};

} // namespace

void RowBuilder::choosePitch(const Polynomial &offset) {
  SmallVector<Symbols::Term> terms = symbols.collect(offset);
  llvm::erase_if(terms, [&](auto &term) { return !needsRow(term.variable); });
  Polynomial all;
  for (const auto &[factor, variable] : terms) {
    all += factor * variable;
    if (symbols.getAxes(variable) != 0 &&
        (pitch.isZero() || pitch.divide(factor)))
      pitch = factor;
  }
  for (const auto &[factor, variable] : terms)
    if (pitch.divide(factor) && !factor.getConstant())
      pitch = factor;
  if (!pitch.isZero() && pitch.getTerms().rbegin()->second < 0)
    pitch = pitch * -1;
  if (pitch.getConstant() && !all.divide(pitch))
    pitch = symbols.getDivisor(all);
}

/// Deals a term out to the row and the column.
void RowBuilder::deal(const Symbols::Term &term) {
  const auto &[factor, variable] = term;
  if (std::optional<Polynomial> rows = factor.divide(pitch)) {
    row += *rows * variable;
    return;
  }
  int64_t aligned = symbols.getDivisor(pitch);
  if (pitch == aligned && symbols.getDivisor(factor) < aligned &&
      symbols.getDivisor(factor * variable) >= aligned) {
    row += symbols.getExactQuotient(factor * variable, aligned);
    return;
  }
  TileBuilder &b = proof.b;
  Value whole = symbols.emitOnHost(factor),
        divisor = b.smax(symbols.emitOnHost(pitch), 1);
  Value rows = b.apply<arith::FloorDivSIOp>(whole, divisor);
  Value left = b.sub(whole, b.mul(rows, divisor));
  row += symbols.adopt(rows, 1) * variable;
  if (needsRow(variable))
    proof.assume(b.eq(left, 0));
  else
    column +=
        variable *
        symbols.adopt(left, std::min(aligned, symbols.getDivisor(factor)));
}

std::optional<Placement> RowBuilder::build(const Memory &memory) {
  int64_t unit = pattern.unitAxis;
  Polynomial offset = pattern.rest;
  for (auto [axis, stride] : llvm::enumerate(pattern.strides))
    if ((pattern.spans & only(axis)) && std::cmp_not_equal(axis, unit))
      offset += stride * symbols.getCoordinate(axis);
  Placement rows{0, {}, pattern.comparisons};
  // The column's limit, and the part of the address that is measured by it.
  std::optional<Polynomial> end;
  Polynomial start;
  auto *limited = llvm::find_if(rows.comparisons, [&](const Comparison &each) {
    end = findUpperLimit(symbols, each, unit);
    start = symbols.selectDevice(end.value_or(0)) * -1;
    return end && offset.contains(start) && symbols.bound(start).isTight();
  });
  if (limited == rows.comparisons.end())
    std::tie(end, start) = std::pair(symbols.getShape()[unit], Polynomial());
  offset -= start;

  choosePitch(offset);
  if (pitch.isZero())
    return std::nullopt;
  for (const Symbols::Term &term : symbols.collect(offset))
    deal(term);
  deal({offset - symbols.selectDevice(offset), 1});
  Polynomial width = symbols.adopt(symbols.bound(column).high.toInteger(),
                                   symbols.getDivisor(column)) +
                     end.value_or(0) + start;
  if (limited != rows.comparisons.end() && symbols.isHost(column))
    rows.comparisons.erase(limited);
  column += start;

  Bound size = symbols.evaluate(memory.size), step = symbols.evaluate(pitch),
        columns = symbols.evaluate(width), first = symbols.bound(column).low;
  Bound count = (size - columns).floorDivide(step) + 1;
  proof.assume(first >= 0);
  proof.assume(columns >= 1);
  proof.assume(columns <= step);
  proof.assume(step <= kLongestDim);
  proof.assumeWithin({count, count}, 1, kLongestDim);
  // The memory must not end within a row that may be reached.
  proof.assume(proof.b.bitOr(size <= count * step + first,
                             symbols.bound(row).high + 1 <= count));

  rows.dims = {{pitch, symbols.adopt(count.toInteger(), 1), row},
               {1, width, column, unit}};
  if (Axes others = pattern.kept & ~only(unit); llvm::has_single_bit(others)) {
    int64_t axis = llvm::countr_zero(others);
    if (symbols.selectVarying(row) == symbols.getCoordinate(axis))
      rows.dims[0] = {pitch, rows.dims[0].extent,
                      row - symbols.getCoordinate(axis), axis};
  }
  return rows;
}

std::optional<Placement> placeInRows(Symbols &symbols, const Pattern &pattern,
                                     const Memory &memory) {
  // With at most one contiguous axis, the memory is the view.
  int64_t unit = pattern.unitAxis;
  if (!pattern.spans || (unit >= 0 && pattern.kept == only(unit)))
    return Placement{
        0, {{1, memory.size, pattern.rest, unit}}, pattern.comparisons};
  if (unit < 0)
    return std::nullopt;
  return RowBuilder(symbols, pattern).build(memory);
}

} // namespace tilec::triton
