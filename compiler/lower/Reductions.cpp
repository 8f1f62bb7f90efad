// A reduction or scan takes the digits of its axis from the least significant:
// registers in the thread, lanes by shuffles, and from the first warp digit on
// all the rest at once, through shared memory.

#include "compiler/lower/Lowering.h"
#include "compiler/lower/Pairs.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

/// A scalar from each source.
using Element = Fragment;
/// The elements that a thread holds along the axis.
using Row = SmallVector<Element, 0>;
using Combiner = function_ref<Element(const Element &, const Element &)>;

namespace {

/// Views the fragments of some tiles as rows along an axis.
struct RowView {
  Layout layout;
  unsigned axis;

  SmallVector<SmallVector<int64_t>> listRows() const {
    return listRuns(layout, axis, layout.count(axis, Unit::Register));
  }

  SmallVector<Row> split(ArrayRef<Fragment> fragments) const {
    return llvm::map_to_vector(listRows(), [&](ArrayRef<int64_t> run) {
      return llvm::map_to_vector<0>(run, [&](int64_t index) {
        return llvm::map_to_vector(fragments,
                                   [&](const Fragment &f) { return f[index]; });
      });
    });
  }

  Fragment join(ArrayRef<Row> rows, size_t source) const {
    Fragment fragment(layout.count(Unit::Register));
    for (auto [run, row] : llvm::zip_equal(listRows(), rows))
      for (auto [index, element] : llvm::zip_equal(run, row))
        fragment[index] = element[source];
    return fragment;
  }

  RowView with(Digits digits) const {
    return {layout.withAxis(axis, std::move(digits)), axis};
  }
};

} // namespace

static Element shuffleAll(Emitter &gpu, const Element &element, Shuffle kind,
                          Value source) {
  return llvm::map_to_vector(
      element, [&](Value value) { return gpu.shuffle(value, kind, source); });
}

static Element selectAll(ThreadBuilder &b, Value condition, const Element &then,
                         Element otherwise) {
  for (auto [first, second] : llvm::zip_equal(then, otherwise))
    second = b.select(condition, first, second);
  return otherwise;
}

/// Combines neighbours in order, as a tree of short chains. One long chain
/// would add up latencies, and a full tree would hold half its elements twice.
static Element fold(ArrayRef<Element> elements, Combiner combine) {
  constexpr size_t kLongestChain = 8;
  if (elements.size() <= kLongestChain)
    return std::accumulate(elements.begin() + 1, elements.end(),
                           elements.front(), combine);
  Element earlier = fold(elements.take_front(elements.size() / 2), combine);
  return combine(earlier,
                 fold(elements.drop_front(elements.size() / 2), combine));
}

/// The same, but a long sum may take its even and its odd elements side by
/// side.
static Element foldRegisters(Emitter &gpu, tile::ReduceOp op,
                             ArrayRef<Element> elements, Combiner combine) {
  constexpr size_t kShortestPaired = 16;
  Block &body = *op.getBody();
  if (!gpu.computesPairs() || elements.size() < kShortestPaired ||
      elements.size() % 2 != 0 || op->getNumResults() != 1 ||
      !getElementTypeOrSelf(op->getResult(0)).isF32() ||
      !llvm::hasSingleElement(body.without_terminator()) ||
      !isa<arith::AddFOp>(body.front()) || !op.getCommutative())
    return fold(elements, combine);
  Row pairs;
  for (size_t i = 0; i < elements.size(); i += 2)
    pairs.push_back({elements[i].front(), elements[i + 1].front()});
  Element halves =
      fold(pairs, [&](const Element &earlier, const Element &later) {
        return computeInPairs(gpu.b, arith::AddFOp::getOperationName(),
                              {earlier, later});
      });
  return combine({halves[0]}, {halves[1]});
}

/// Takes each thread's `totals`, held as `view` says, and deals all those of a
/// row out as `digits` say.
static SmallVector<Row> exchangeRows(Exchanges &exchanges, Operation *op,
                                     const RowView &view, ArrayRef<Row> totals,
                                     Digits digits) {
  auto fragments =
      llvm::map_to_vector(llvm::seq(op->getNumResults()),
                          [&](size_t i) { return view.join(totals, i); });
  RowView dealt = view.with(std::move(digits));
  return dealt.split(
      exchanges.exchange(op, fragments, view.layout, dealt.layout));
}

/// The lanes that share the work of combining `count` totals: some of those
/// that a row was spread over, if there are too many for each to read all.
static Digit chooseFinishingLanes(ArrayRef<Digit> row, int64_t count) {
  const Digit *lanes =
      llvm::find_if(row, [](Digit digit) { return digit.unit == Unit::Lane; });
  if (lanes == row.end() || count <= 8)
    return Digit::lane(1, 1);
  return Digit::lane(std::gcd(lanes->size, count / std::gcd(count, 4)),
                     lanes->stride);
}

static Element reduceLanes(Emitter &gpu, Element total, Digit digit,
                           bool commutes, Combiner combine) {
  ThreadBuilder &b = gpu.b;
  for (int64_t gap = digit.stride; gap < digit.stride * digit.size; gap *= 2) {
    Element other = shuffleAll(gpu, total, Shuffle::Xor, b.i32(gap));
    Value isEarlier =
        commutes ? b.boolean(true) : b.eq(b.bitAnd(b.lane, gap), 0);
    Element earlier = selectAll(b, isEarlier, total, other);
    total = combine(earlier, selectAll(b, isEarlier, other, total));
  }
  return total;
}

/// What `all` or `any` makes of a tile's only row, which lies in one warp. Null
/// for other reductions.
static Value vote(Emitter &gpu, tile::ReduceOp op, const Layout &layout,
                  const Row &row, Combiner combine) {
  Block &body = *op.getBody();
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isInteger(1) ||
      layout.count(Unit::Warp) > 1 ||
      !llvm::hasSingleElement(body.without_terminator()) ||
      !isa<arith::AndIOp, arith::OrIOp>(body.front()) || !op.getCommutative())
    return nullptr;
  Value own = fold(row, combine).front(), no = gpu.b.boolean(false);
  return isa<arith::OrIOp>(body.front())
             ? gpu.voteAny(own)
             : gpu.b.eq(gpu.voteAny(gpu.b.eq(own, no)), no);
}

void Lowering::lower(tile::ReduceOp op) {
  auto combine = [&](const Element &earlier, const Element &later) {
    return lowerBlock(*op.getBody(), llvm::to_vector(llvm::concat<const Value>(
                                         earlier, later)));
  };
  Value source = op.getSources().front();
  RowView view{getLayout(source), static_cast<unsigned>(op.getAxis())};
  SmallVector<Row> rows = view.split(
      llvm::map_to_vector(op.getSources(), [&](Value v) { return b.get(v); }));
  Fragment exists = b.areBelow(view.layout, view.axis,
                               b.i32(tile::getShape(source)[view.axis]));
  for (Row &row : rows)
    for (auto [element, isReal] : llvm::zip_equal(row, exists))
      element = selectAll(b, isReal, element, b.getAll(op.getIdentities()));

  if (Value verdict = vote(gpu, op, view.layout, rows.front(), combine))
    return b.set(op.getResult(0), Fragment{verdict});

  // A formula may round differently each way round, and lanes must agree.
  bool isSymmetric =
      op.getCommutative() &&
      llvm::hasNItems(op.getBody()->without_terminator(), op.getNumResults());
  // Where order is free, the cheapest digits go first.
  Digits digits(view.layout.getDigits(view.axis));
  if (op.getCommutative())
    std::ranges::stable_sort(digits, std::greater(), &Digit::unit);
  while (!digits.empty() && digits.back().unit != Unit::Warp) {
    Digit digit = digits.pop_back_val();
    size_t run = digit.unit == Unit::Register ? digit.size : 1;
    for (Row &row : rows) {
      Row totals;
      for (size_t first = 0; first < row.size(); first += run)
        totals.push_back(
            digit.unit == Unit::Register
                ? foldRegisters(gpu, op, ArrayRef(row).slice(first, run),
                                combine)
                : reduceLanes(gpu, row[first], digit, isSymmetric, combine));
      row = totals;
    }
  }
  if (!digits.empty()) {
    RowView upper = view.with(digits);
    int64_t count = upper.layout.getExtent(view.axis);
    Digit lanes = chooseFinishingLanes(view.layout.getDigits(view.axis), count);
    rows = exchangeRows(exchanges, op, upper, rows,
                        {lanes, Digit::reg(count / lanes.size)});
    for (Row &row : rows)
      row = {reduceLanes(gpu, fold(row, combine), lanes, isSymmetric, combine)};
  }
  for (OpResult result : op.getResults())
    b.set(result, view.with({}).join(rows, result.getResultNumber()));
}

namespace {

/// One row of a scan, in the order of the scan. It is cut into equal segments,
/// each already scanned within itself, and `totals` has the sum of each.
struct PartialScan {
  Row elements, totals;

  /// Puts `prefix` before all of a segment, if `condition` holds.
  void prepend(ThreadBuilder &b, size_t segment, const Element &prefix,
               Value condition, Combiner combine) {
    size_t size = elements.size() / totals.size();
    for (Element &element :
         MutableArrayRef(elements).slice(segment * size, size))
      element = selectAll(b, condition, combine(prefix, element), element);
  }

  void mergeRegisters(ThreadBuilder &b, size_t count, Combiner combine) {
    Row merged;
    for (auto [segment, total] : llvm::enumerate(totals)) {
      if (segment % count == 0) {
        merged.push_back(total);
        continue;
      }
      prepend(b, segment, merged.back(), b.boolean(true), combine);
      merged.back() = combine(merged.back(), total);
    }
    totals = merged;
  }

  void mergeLanes(Emitter &gpu, Digit digit, bool reverse, Combiner combine) {
    ThreadBuilder &b = gpu.b;
    Value place = b.getDigit(digit);
    place = reverse ? b.sub(b.i32(digit.size - 1), place) : place;
    auto fetch = [&](const Element &element, Value placesBack) {
      Value lanes = b.mul(placesBack, reverse ? digit.stride : -digit.stride);
      return shuffleAll(gpu, element, Shuffle::Index,
                        b.bitAnd(b.add(b.lane, lanes), b.lanes - 1));
    };
    for (auto [segment, total] : llvm::enumerate(totals)) {
      for (int64_t gap = 1; gap < digit.size; gap *= 2)
        total = selectAll(b, b.sgt(place, gap - 1),
                          combine(fetch(total, b.i32(gap)), total), total);
      prepend(b, segment, fetch(total, b.i32(1)), b.sgt(place, 0), combine);
      total = fetch(total, b.sub(place, digit.size - 1));
    }
  }

  /// `all` has the totals of the whole row, of which `view` says which are
  /// ours.
  void mergeRest(ThreadBuilder &b, const RowView &view, Row all, bool reverse,
                 Combiner combine) {
    for (size_t i = 1; i + 1 < all.size(); ++i)
      all[i] = combine(all[i - 1], all[i]);
    SetVector<int64_t> threadOffsets;
    for (int64_t thread : llvm::seq(b.warps * b.lanes))
      threadOffsets.insert(view.layout.getThreadOffset(
          view.axis, thread / b.lanes, thread % b.lanes));
    // Reversing a row reverses each digit, so the offsets stay the same set.
    Value mine = b.getThreadOffset(view.layout, view.axis);
    mine =
        reverse ? b.sub(b.i32(*llvm::max_element(threadOffsets)), mine) : mine;
    for (auto [segment, offset] :
         llvm::enumerate(view.layout.getRegisterOffsets(view.axis))) {
      Element prefix = all[std::max<int64_t>(offset - 1, 0)];
      for (int64_t candidate : llvm::drop_begin(threadOffsets))
        prefix = selectAll(b, b.eq(mine, candidate),
                           all[candidate + offset - 1], prefix);
      prepend(b, segment, prefix, offset > 0 ? b.boolean(true) : b.ne(mine, 0),
              combine);
    }
  }
};

} // namespace

void Lowering::lower(tile::ScanOp op) {
  // Going up, what does not exist comes last and harms nothing. Going down it
  // comes first, so each element carries a last member that says if it exists.
  bool reverse = op.getReverse();
  size_t members = op.getNumResults();
  auto combine = [&](const Element &earlier, const Element &later) {
    Element both(ArrayRef(earlier).take_front(members));
    both.append(later.begin(), later.begin() + members);
    Element combined = lowerBlock(*op.getBody(), both);
    if (!reverse)
      return combined;
    combined.push_back(later.back());
    return selectAll(b, earlier.back(), combined, later);
  };
  auto orient = [&](Row row) {
    return reverse ? Row(llvm::reverse(row)) : row;
  };
  auto mark = [&](Row row, ValueRange exists) {
    if (reverse)
      for (auto [element, isReal] : llvm::zip_equal(row, exists))
        element.push_back(isReal);
    return orient(row);
  };

  Value source = op.getSources().front();
  RowView view{getLayout(source), static_cast<unsigned>(op.getAxis())};
  Value length = op.getLength() ? b.resize(b.getScalar(op.getLength()), 32)
                                : b.i32(tile::getShape(source)[view.axis]);
  SmallVector<PartialScan> scans;
  Fragment exists = b.areBelow(view.layout, view.axis, length);
  for (const Row &row : view.split(llvm::map_to_vector(
           op.getSources(), [&](Value v) { return b.get(v); })))
    scans.push_back({mark(row, exists), mark(row, exists)});

  Digits digits(view.layout.getDigits(view.axis));
  while (!digits.empty() && digits.back().unit != Unit::Warp) {
    Digit digit = digits.pop_back_val();
    for (PartialScan &scan : scans) {
      if (digit.unit == Unit::Register)
        scan.mergeRegisters(b, digit.size, combine);
      else
        scan.mergeLanes(gpu, digit, reverse, combine);
    }
  }
  if (!digits.empty()) {
    RowView upper = view.with(digits);
    exists = llvm::map_to_vector(
        llvm::seq(upper.layout.getExtent(view.axis)), [&](int64_t total) {
          return b.sgt(length, total * view.layout.getWarpSpan(view.axis));
        });
    auto totals = llvm::map_to_vector(
        scans, [&](const PartialScan &scan) { return orient(scan.totals); });
    for (auto [scan, all] :
         llvm::zip_equal(scans, exchangeRows(exchanges, op, upper, totals,
                                             {Digit::reg(std::ssize(exists))})))
      scan.mergeRest(b, upper, mark(all, exists), reverse, combine);
  }
  auto rows = llvm::map_to_vector(
      scans, [&](const PartialScan &scan) { return orient(scan.elements); });
  for (OpResult result : op.getResults())
    b.set(result, view.join(rows, result.getResultNumber()));
}

} // namespace tilec::lower
