#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Scales.h"
#include "compiler/analysis/Wording.h"
#include "compiler/target/Boxes.h"
#include "compiler/targets/amd/Attrs.h"
#include "compiler/targets/amd/Fragments.h"
#include "compiler/targets/amd/Gpu.h"
#include "compiler/targets/amd/WholeTile.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::amd {

/// Whether arithmetic on one matrix leads from `tile` to a value that `isEnd`.
static bool leadsTo(Value tile,
                    function_ref<void(Value, SetVector<Value> &)> step,
                    function_ref<bool(Value)> isEnd) {
  SetVector<Value> reached;
  reached.insert(tile);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (isEnd(reached[next]))
      return true;
    if (tile::getShape(reached[next]) == tile::getShape(tile))
      step(reached[next], reached);
  }
  return false;
}

static bool keepsPositions(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         isa<tile::MaskOp, scf::IfOp, scf::YieldOp>(op);
}

/// Whether the left operand of `dot` comes of another's result.
static bool continuesChain(tile::DotOp dot) {
  return leadsTo(
      dot.getA(),
      [](Value value, SetVector<Value> &reached) {
        Operation *op = value.getDefiningOp();
        if (auto branch = dyn_cast_if_present<scf::IfOp>(op))
          op = branch.elseYield();
        if (op && keepsPositions(op))
          reached.insert_range(op->getOperands());
      },
      [](Value value) { return bool(value.getDefiningOp<tile::DotOp>()); });
}

/// Whether `dot` shares its block with a chain, whose rows should stay in their
/// waves.
static bool isInChain(tile::DotOp dot) {
  return llvm::any_of(
      dot->getBlock()->getOps<tile::DotOp>(), [&](tile::DotOp other) {
        return continuesChain(other) && other.getType().getShape().end()[-2] ==
                                            dot.getType().getShape().end()[-2];
      });
}

/// The end of an MFMA's name, and what it contracts. Empty if there is none.
static std::pair<std::string, int64_t> findOpcode(const Gpu &gpu,
                                                  tile::DotOp dot) {
  Type left = getElementTypeOrSelf(dot.getA()),
       right = getElementTypeOrSelf(dot.getB());
  bool isNew = gpu.isGfx950();
  if (left.isF64())
    return {"f64.16x16x4f64", 4};
  if (left.isF32())
    return dot.getPrecision() == tile::Precision::TF32 && !isNew
               ? std::pair("f32.16x16x8.xf32", 8)
               : std::pair("f32.16x16x4f32", 4);
  if (left.isFloat(16) && isNew)
    return {left.isF16() ? "f32.16x16x32.f16" : "f32.16x16x32.bf16", 32};
  if (left.isFloat(16))
    return {left.isF16() ? "f32.16x16x16f16" : "f32.16x16x16bf16.1k", 16};
  if (left.isInteger(8) && !dot.getIsUnsigned() &&
      dot.getType().getElementType().isInteger(32))
    return isNew ? std::pair("i32.16x16x64.i8", 64)
                 : std::pair("i32.16x16x32.i8", 32);
  // The same name means FNUZ numbers on one chip, and the usual ones on the
  // other.
  auto isOwn = [&](Type type) {
    return isNew ? isa<Float8E4M3FNType, Float8E5M2Type>(type)
                 : isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type);
  };
  if (!isOwn(left) || !isOwn(right))
    return {};
  if (isNew && tile::getShape(dot.getA()).back() % 128 == 0)
    return {kScaledOpcode.str(), 128};
  auto spell = [](Type type) {
    return isa<Float8E5M2Type, Float8E5M2FNUZType>(type) ? "bf8" : "fp8";
  };
  return {formatv("f32.16x16x32.{0}.{1}", spell(right), spell(left)), 32};
}

/// Null if no MFMA takes the types of `dot`.
static MfmaAttr chooseMfma(const Gpu &gpu, tile::DotOp dot) {
  // Only scales that are powers of two, which come as bytes.
  if (auto scaled = findScaled(dot);
      !scaled.empty() &&
      getElementTypeOrSelf(scaled.front().getScales()).isInteger())
    return MfmaAttr::get(
        dot.getContext(), kScaledOpcode,
        getElementTypeOrSelf(scaled.front().getCodes()).isFloat() ? 128 : 64,
        kChunkBytes, /*transposes=*/false, /*scales=*/true);
  auto [opcode, depth] = findOpcode(gpu, dot);
  if (opcode.empty())
    return nullptr;
  int64_t run = kChunkBytes / tile::getElementBytes(dot.getA().getType());
  while (kGroups * run > depth &&
         tile::getShape(dot.getA()).back() % (kGroups * run) != 0)
    run /= 2;
  if (continuesChain(dot))
    run = std::min(run, getSumRun(dot.getType().getElementType()));
  return MfmaAttr::get(dot.getContext(), opcode, depth, run, gpu.isGfx950(),
                       /*scales=*/false);
}

int64_t Gpu::suggestWarps(ArrayRef<tile::DotOp> dots) const {
  int64_t elements = 0;
  for (tile::DotOp dot : dots) {
    // Two blocks of rows for each wave halve its reads of the right operands.
    if (isInChain(dot) && dot.getType().getShape().end()[-2] >= 4 * kSide)
      return std::clamp<int64_t>(
          llvm::bit_floor<uint64_t>(dot.getType().getNumElements() /
                                    dot.getType().getShape().back() /
                                    (2 * kSide)),
          4, 8);
    if (!dot.getAcc().getDefiningOp<tile::DotOp>())
      elements += dot.getType().getNumElements();
  }
  // One for each SIMD as soon as each has a block, and two once each has 64
  // x 64.
  return elements >= 8 * 64 * 64
             ? 8
             : std::clamp<int64_t>(
                   llvm::PowerOf2Ceil(elements / (2 * kSide * kSide)), 1, 4);
}

/// The arrangement of waves that does the least work, and then reads the least.
/// A chain keeps whole rows in a wave instead, if it can.
static Layout arrangeWaves(tile::DotOp dot, int64_t waves, bool mayOverhang) {
  ArrayRef<int64_t> shape = dot.getType().getShape().take_back(2);
  bool keepsRows = isInChain(dot);
  auto cost = [&](const Layout &layout) {
    Position fragment = layout.getFragmentShape();
    return std::pair(fragment[0] * fragment[1],
                     keepsRows ? fragment[0]
                               : (kGroups * fragment[0]) + fragment[1]);
  };
  std::optional<Layout> best;
  for (int64_t rowWaves = waves; rowWaves > 0; --rowWaves) {
    if (waves % rowWaves != 0)
      continue;
    auto fit = [&](int64_t count, int64_t size) {
      return mayOverhang ? count : std::gcd(count, size / kSide);
    };
    Layout layout = getAccumulator(
        shape[0], shape[1], getSumRun(dot.getType().getElementType()),
        fit(rowWaves, shape[0]), fit(waves / rowWaves, shape[1]));
    // A tie goes to fewer columns, as the right operand more often needs narrow
    // reads.
    if (!best || cost(layout) <= cost(*best))
      best = layout;
  }
  return *best;
}

Offers<MmaOffer> Gpu::listMmas(tile::DotOp dot, int64_t warps) const {
  MfmaAttr kind = chooseMfma(*this, dot);
  if (!kind)
    return {{offerFma(dot, warps)},
            "MFMA",
            "the only integers that it takes are i8; convert the operands with "
            "'.to'"};
  ArrayRef<int64_t> shape = dot.getType().getShape();
  if (shape.size() == 2)
    return {{{kind, arrangeWaves(dot, warps, /*mayOverhang=*/true)}}};
  // One matrix of a batch must not read the next.
  if (shape[1] % kSide != 0 || shape[2] % kSide != 0 ||
      tile::getShape(dot.getA()).back() %
              std::max<int64_t>(kind.getStepDepth(), 8) !=
          0)
    return {{offerFma(dot, warps)},
            "MFMA",
            formatv("a batch needs rows, columns and a contraction that are "
                    "multiples of 16, 16 and {0}; pad its matrices",
                    std::max<int64_t>(kind.getStepDepth(), 8))};
  int64_t apart = std::gcd(shape[0], warps);
  Layout matrix = arrangeWaves(dot, warps / apart, /*mayOverhang=*/false);
  return {{{kind, Layout({{Digit::reg(shape[0] / apart),
                           Digit::warp(apart, warps / apart)},
                          matrix.getAxes().front(),
                          matrix.getAxes().back()})}}};
}

/// Why loads straight to LDS cannot do `load`, or nothing if they can.
static std::string refuseLoadsToLds(tile::LoadOp load) {
  auto access = cast<tile::AccessOpInterface>(*load);
  if (std::string cause = explainNarrowness(access); !cause.empty())
    return cause;
  if (!WholeTile::suits(access) || tile::getShape(load.getType()).size() != 2)
    return "they move matrices; index with two spans, and with scalars";
  Contiguity vectors = *getContiguity(access);
  if (!hasWholeRuns(access, vectors.width) ||
      (access.getLength(vectors.axis) &&
       access.getSpanFacts().lengthDivisor < vectors.width))
    return "its rows may end inside a vector; make their length a multiple of "
           "16 bytes";
  return "";
}

/// Those of gfx942 take only 4 bytes from a lane, and its LDS seldom has room
/// for two stages.
Offers<CopyKind> Gpu::listCopies(tile::AccessOpInterface access) const {
  Offers<CopyKind> offers{{ThreadsAttr::get(access.getContext())}};
  auto load = dyn_cast<tile::LoadOp>(*access);
  if (!load || !isGfx950())
    return offers;
  auto kind = ToLdsAttr::get(access.getContext());
  offers.cause = refuseLoadsToLds(load);
  if (offers.cause.empty())
    offers.ways.insert(offers.ways.begin(), kind);
  else
    offers.refused = kind.getName();
  return offers;
}

bool Gpu::dividesCopy(BufferType buffer, int64_t warps) const {
  return getChunkLayout(buffer, warps).has_value();
}

} // namespace tilec::amd
