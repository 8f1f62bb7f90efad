#include "compiler/frontend/Packing.h"

#include "compiler/frontend/Rearrange.h"
#include "dialects/tile/TileOps.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilec::frontend {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

StringRef getName(PackedType type) {
  constexpr std::array<StringRef, 4> kNames{"i4", "u4", "f4e2m1", "f8e8m0"};
  return kNames[static_cast<size_t>(type)];
}

static unsigned getBits(PackedType type) {
  return type == PackedType::F8E8M0 ? 8 : 4;
}

template <typename Op>
static Value apply(Emitter &e, Value x, int64_t constant) {
  return e.create<Op>(x, e.createInteger(constant, x.getType()));
}

/// The same bits as another type of the same width.
static Tile reinterpret(Emitter &e, const Tile &tile, ElementType type) {
  Type result = e.getType(type, tile.shape);
  if (result == tile.value.getType())
    return {tile.value, type, tile.shape};
  return {e.create<arith::BitcastOp>(result, tile.value), type, tile.shape};
}

/// `shape` with `parts` times as many positions on its last axis, or with that
/// many times fewer. Only the elements that exist in whole exist afterwards.
static Shape rescale(Emitter &e, Shape shape, int64_t parts, bool isFewer) {
  Axis &last = shape.back();
  if (Value length = getLength(e, last)) {
    Value factor = e.createIndex(parts);
    length = isFewer ? e.create<arith::DivUIOp>(length, factor)
                     : e.multiply(length, factor);
    last.bounds = {{e.takeSerial(), length, last.bounds.front().name}};
  }
  last.capacity = isFewer ? last.capacity / parts : last.capacity * parts;
  return shape;
}

/// Splits each element of an unsigned tile into fields of `bits`, lowest first.
/// A field lies in the low bits of an element that is at least a byte wide.
static Tile unpack(Emitter &e, const Tile &tile, unsigned bits,
                   const Shape &shape) {
  Axis fields{getBits(tile.type) / bits};
  Shape split = tile.shape;
  split.push_back(fields);
  Tile shifts = createIota(e, fields, tile.type);
  shifts.value =
      e.multiply(shifts.value, e.createInteger(bits, shifts.value.getType()));
  Tile copies =
      broadcast(e, tile, split, llvm::to_vector(llvm::seq(tile.getRank())));
  copies.value =
      e.create<arith::ShRUIOp>(copies.value, broadcast(e, shifts, split).value);
  return reshape(e, convert(e, copies, getUnsignedType(std::max(bits, 8U))),
                 shape);
}

/// Joins runs of an unsigned tile's fields into elements of `bits`, lowest
/// first.
static Tile pack(Emitter &e, const Tile &tile, unsigned fieldBits,
                 unsigned bits, const Shape &shape) {
  int64_t parts = bits / fieldBits;
  Value packed;
  for (int64_t part = 0; part < parts; ++part) {
    Tile field =
        slice(e, tile, tile.getRank() - 1, part, parts, shape.back().capacity);
    Value wide = convert(e, field, getUnsignedType(bits)).value;
    if (!packed) {
      packed = wide;
      continue;
    }
    Value shift = e.createInteger(part * fieldBits, wide.getType());
    packed =
        e.create<arith::OrIOp>(packed, e.create<arith::ShLIOp>(wide, shift));
  }
  return {packed, getUnsignedType(bits), shape};
}

/// Gives the low bits of `bytes` their type.
static Tile label(Emitter &e, const Tile &bytes, PackedType type) {
  if (type == PackedType::I4)
    return {
        apply<arith::ShRSIOp>(e, apply<arith::ShLIOp>(e, bytes.value, 4), 4),
        ElementType::I8, bytes.shape, type};
  return {getBits(type) == 8 ? bytes.value
                             : apply<arith::AndIOp>(e, bytes.value, 0xF),
          ElementType::U8, bytes.shape, type};
}

Value getBytes(Emitter &e, const Tile &tile) {
  Shape shape = rescale(e, tile.shape, 2, /*isFewer=*/true);
  if (tile.bytes)
    return tile.bytes;
  return pack(e, tile, 4, 8, shape).value;
}

static FailureOr<Tile> expectAnyTile(Emitter &e, const Operand &operand) {
  return operand.is<Tile>() ? *operand.as<Tile>() : expectTile(e, operand);
}

Object bitcast(Emitter &e, const Operand &operand, const Operand &type) {
  const auto *packed = type.as<PackedType>();
  FailureOr<Tile> tile = expectAnyTile(e, operand);
  FailureOr<ElementType> target =
      packed ? ElementType::U8 : expectType(e, type);
  if (failed(tile) || failed(target))
    return failure();
  auto finish = [&](const Tile &bits) {
    return packed ? label(e, bits, *packed) : reinterpret(e, bits, *target);
  };
  unsigned from = tile->packing ? getBits(*tile->packing) : getBits(tile->type),
           to = packed ? getBits(*packed) : getBits(*target);
  if (from == to)
    return finish(packed ? reinterpret(e, *tile, ElementType::U8) : *tile);
  if (from == 1 || to == 1)
    return e.error(e.site,
                   "a bool has no pattern of bits; convert it with '.to'");
  int64_t parts = std::max(from, to) / std::min(from, to);
  if (tile->shape.empty())
    return e.error(
        e.site,
        "a scalar has no axis to rescale; write '{}[None]' to give it one",
        operand.range);
  if (to > from && tile->shape.back().capacity % parts != 0)
    return e.error(
        e.site,
        "each {} takes {} elements of {}, so the last axis of '{}' needs a "
        "multiple of that, not {}",
        formatConstant(type), parts,
        tile->packing ? getName(*tile->packing) : getName(tile->type),
        operand.range, tile->shape.back().capacity);
  Shape shape = rescale(e, tile->shape, parts, /*isFewer=*/to > from);
  if (failed(checkShape(e, shape)))
    return failure();
  Tile bits = reinterpret(e, *tile, getUnsignedType(std::max(from, 8U)));
  if (tile->packing == PackedType::I4)
    bits.value = apply<arith::AndIOp>(e, bits.value, 0xF);
  Tile result = finish(to > from ? pack(e, bits, from, to, shape)
                                 : unpack(e, bits, to, shape));
  if (from == 8 && to == 4)
    result.bytes = bits.value;
  return result;
}

FailureOr<Tile> expectWidened(Emitter &e, const Operand &operand) {
  FailureOr<Tile> tile = expectAnyTile(e, operand);
  if (failed(tile) || !tile->packing)
    return tile;
  Tile plain{tile->value, tile->type, tile->shape};
  if (tile->packing == PackedType::I4 || tile->packing == PackedType::U4)
    return plain;
  Tile bits = convert(e, plain, ElementType::U32);
  Value code = bits.value;
  auto isCode = [&](int64_t which) {
    return e.compare(CmpIPredicate::eq, code,
                     e.createInteger(which, code.getType()));
  };
  if (tile->packing == PackedType::F8E8M0) {
    // The least is a subnormal `f32` and the greatest is NaN, and each needs
    // the first bit of the fraction.
    Value exponent = apply<arith::ShLIOp>(e, code, 23);
    bits.value = e.select(e.create<arith::OrIOp>(isCode(0), isCode(0xFF)),
                          apply<arith::OrIOp>(e, exponent, 1 << 22), exponent);
    return reinterpret(e, bits, ElementType::F32);
  }
  // As the lowest bits of an `f32`'s exponent, they are too small by its bias.
  Value size = apply<arith::ShLIOp>(e, apply<arith::AndIOp>(e, code, 7), 22),
        sign = apply<arith::ShLIOp>(e, apply<arith::AndIOp>(e, code, 8), 28);
  bits.value = e.create<arith::OrIOp>(size, sign);
  Tile number = reinterpret(e, bits, ElementType::F32);
  number.value = e.create<arith::MulFOp>(
      number.value, e.createFloat(0x1p126, number.value.getType()));
  return number;
}

FailureOr<Tile> expectWidened(Emitter &e, const Operand &operand,
                              ElementType wanted) {
  const auto *tile = operand.as<Tile>();
  if (!tile || tile->packing != PackedType::F4E2M1 || !tile->bytes ||
      tile->value.getDefiningOp<tile::PermuteOp>() ||
      (wanted != ElementType::F16 && wanted != ElementType::BF16))
    return expectWidened(e, operand);
  // A byte's two codes become the halves of a word. One product puts their
  // signs in place, and another their sizes, as the lowest bits of exponents.
  int64_t shift = wanted == ElementType::F16 ? 9 : 6;
  Tile words = convert(e,
                       {tile->bytes, ElementType::U8,
                        rescale(e, tile->shape, 2, /*isFewer=*/true)},
                       ElementType::U32);
  auto place = [&](int64_t by, int64_t bits) {
    return apply<arith::AndIOp>(
        e, apply<arith::MulIOp>(e, words.value, 0x1001 << by),
        (bits * 0x10001) << by);
  };
  words.value = e.create<arith::OrIOp>(place(shift, 7), place(12, 8));
  Tile number = reinterpret(e, unpack(e, words, 16, tile->shape), wanted);
  number.value = e.create<arith::MulFOp>(
      number.value, e.createFloat(wanted == ElementType::F16 ? 0x1p14 : 0x1p126,
                                  number.value.getType()));
  return number;
}

/// The code of the nearest of 0, 0.5, 1, 1.5, 2, 3, 4 and 6 counts the
/// midpoints below a number.
static Value encodeE2m1(Emitter &e, const Tile &number, Value bits) {
  constexpr std::array kMidpoints{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0};
  Value size = e.create<math::AbsFOp>(number.value),
        code = apply<arith::AndIOp>(e, apply<arith::ShRUIOp>(e, bits, 28), 8);
  for (auto [below, midpoint] : llvm::enumerate(kMidpoints)) {
    Value isAbove =
        e.compare(below % 2 == 1 ? CmpFPredicate::UGE : CmpFPredicate::UGT,
                  size, e.createFloat(midpoint, size.getType()));
    code = e.add(code, e.create<arith::ExtUIOp>(code.getType(), isAbove));
  }
  // The sign of a NaN differs between devices.
  return e.select(e.compare(CmpFPredicate::UNO, size, size),
                  e.createInteger(7, code.getType()), code);
}

static Value encodeE8m0(Emitter &e, const Tile &number, Value bits) {
  auto constant = [&](int64_t value) {
    return e.createInteger(value, bits.getType());
  };
  Value size = apply<arith::AndIOp>(e, bits, 0x7FFFFFFF);
  Value code = apply<arith::MinUIOp>(
      e, apply<arith::ShRUIOp>(e, apply<arith::AddIOp>(e, size, 1 << 22), 23),
      0xFE);
  code = e.select(e.compare(CmpIPredicate::ult, size, constant(3 << 21)),
                  constant(0), code);
  return e.select(e.compare(CmpFPredicate::UNO, number.value, number.value),
                  constant(0xFF), code);
}

Object narrow(Emitter &e, const Operand &operand, PackedType type) {
  FailureOr<Tile> tile = expectWidened(e, operand);
  if (failed(tile))
    return failure();
  bool isIntegral = type == PackedType::I4 || type == PackedType::U4;
  if (isIntegral ? !isInteger(tile->type)
                 : !isFloat(tile->type) || getBits(tile->type) > 32)
    return e.error(
        e.site,
        "'{}' is {}, and only {} to {}; convert it with '.to({})' first",
        operand.range, describe(operand),
        isIntegral ? "an integer narrows" : "a float of up to 32 bits rounds",
        getName(type), isIntegral ? "i32" : "f32");
  if (!isIntegral) {
    Tile number = convert(e, *tile, ElementType::F32);
    tile = reinterpret(e, number, ElementType::U32);
    tile->value = (type == PackedType::F4E2M1 ? encodeE2m1 : encodeE8m0)(
        e, number, tile->value);
  }
  return label(e, convert(e, *tile, ElementType::U8), type);
}

} // namespace tilec::frontend
