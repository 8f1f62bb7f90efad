// Pointers, loads, stores and atomics.

#include "compiler/triton/Converter.h"
#include "compiler/triton/Values.h"

using namespace mlir;

namespace tilec::triton {

constexpr int64_t kSystemScope = 3;
// A gather's `axes` and `steps`.
constexpr int64_t kNoAxis = -1, kUnitStep = 1;

static int64_t getPointeeBytes(Value pointer) {
  return tile::getElementBytes(getPointee(pointer.getType()));
}

Converter::Converted Converter::convertAdvance(Operation *op) {
  Values operands = getOperands(op);
  Value distance = operands[1];
  if (distance.getType() != operands[0].getType())
    distance = b.createOrFold<arith::ExtSIOp>(operands[0].getType(), distance);
  if (pointers.countsBytes())
    distance = b.mul(distance, getPointeeBytes(op->getOperand(0)));
  return Values{b.add(operands[0], distance)};
}

Converter::Converted Converter::convertAddress(Operation *op) {
  Value pointer = op->getOperand(0);
  SmallVector<unsigned> roots = pointers.getRoots(pointer);
  if (roots.size() != 1)
    return refuse(op->getLoc(),
                  "the address of a pointer into one of several arguments");
  TileBuilder host(grid);
  Value first =
      tile::AddressOp::create(host, storages[roots[0]].memory).getAddress();
  Value offset = b.sub(mapping.lookup(pointer), pointers.getOrigin(roots[0]));
  if (!pointers.countsBytes())
    offset = b.mul(offset, getPointeeBytes(pointer));
  return Values{b.add(offset, broadcast(b, first, tile::getShape(offset), {}))};
}

std::pair<TypedValue<tile::MemoryType>, Value>
Converter::Storage::viewAs(TileBuilder &host, Type element) const {
  int own = static_cast<int>(
          tile::getElementBytes(memory.getType().getElementType())),
      bytes = static_cast<int>(tile::getElementBytes(element)),
      alignment = memory.getType().getAlignment();
  if (alignment < bytes) {
    Value address = tile::AddressOp::create(host, memory).getAddress();
    tile::AssertOp::create(host, host.eq(host.bitAnd(address, bytes - 1), 0),
                           ("the memory of '" + name + "' must be aligned to " +
                            Twine(bytes) + " bytes")
                               .str(),
                           /*blames_arguments=*/true);
  }
  Value extent = own == bytes ? size : host.udiv(host.mul(size, own), bytes);
  auto type = host.getType<tile::MemoryType>(
      1, element, 0, std::max(alignment, bytes), false, false);
  return {tile::ViewOp::create(host, type, memory, host.i64(0), extent,
                               host.i64(1)),
          extent};
}

FailureOr<SmallVector<Converter::Place>> Converter::locate(Operation *op,
                                                           Value mask) {
  Value pointer = op->getOperand(0);
  SmallVector<unsigned> roots = pointers.getRoots(pointer);
  if (roots.empty())
    return refuse(op->getLoc(), "a pointer that comes from no argument");
  Type element = getPointee(pointer.getType());
  int64_t bytes = tile::getElementBytes(element);
  ArrayRef<int64_t> shape = tile::getShape(pointer);
  SmallVector<Place> places;
  SmallVector<StringRef> names;
  Value isSound =
      mask ? b.bitXor(mask, 1) : broadcast(b, b.boolean(false), shape, {});
  for (unsigned root : roots) {
    const Storage &storage = storages[root];
    Place &place = places.emplace_back();
    place = {storage.memory,
             b.sub(mapping.lookup(pointer), pointers.getOrigin(root)),
             storage.size, nullptr};
    if (pointers.countsBytes())
      place.index = b.apply<arith::ShRSIOp>(place.index, llvm::Log2_64(bytes));
    if (storage.memory.getType().getElementType() != element) {
      TileBuilder host(op->getLoc(), grid);
      std::tie(place.memory, place.extent) = storage.viewAs(host, element);
    }
    place.isInside = b.ult(place.index, broadcast(b, place.extent, shape, {}));
    isSound = b.bitOr(isSound, place.isInside);
    names.push_back(storage.name);
  }
  if (isChecked)
    tile::AssertOp::create(b, holdsEverywhere(b, isSound),
                           "this access strays outside the memory of '" +
                               llvm::join(names, "' and '") + "'");
  return places;
}

Value Converter::createAtomic(ArrayRef<Place> places, tile::AtomicKind kind,
                              tile::MemoryOrder order, Value value, Value mask,
                              Value expected) {
  Value old;
  for (const Place &place : places) {
    Value here = tile::AtomicOp::create(
        b, kind, order, value, place.memory, place.index, place.extent,
        ArrayRef(kNoAxis), ArrayRef(kUnitStep), ValueRange(),
        ArrayRef<int64_t>(), mask, expected);
    old = old ? b.select(place.isInside, here, old) : here;
  }
  return old;
}

/// Null if `op` has no such operand, or if that is a mask with no effect.
static Value findMask(ArrayRef<Value> operands, size_t number) {
  return number < operands.size() && !matchPattern(operands[number], m_One())
             ? operands[number]
             : nullptr;
}

Converter::Converted Converter::convertLoad(Operation *op) {
  Values operands = getOperands(op);
  Value mask = findMask(operands, 1);
  Value other = mask && operands.size() > 2 ? operands[2] : nullptr;
  Type type = op->getResult(0).getType();
  FailureOr<SmallVector<Place>> places = locate(op, mask);
  if (failed(places))
    return failure();
  if (getInteger(op, "isVolatile") && op->getParentOfType<scf::WhileOp>())
    return refuse(op->getLoc(), "a volatile load in a 'while' loop")
           << "; poll with an atomic";
  Value loaded;
  for (const Place &place : *places) {
    Value here = tile::LoadOp::create(
        b, type, place.memory, place.index, place.extent, ArrayRef(kNoAxis),
        ArrayRef(kUnitStep), ValueRange(), ArrayRef<int64_t>(), mask, other);
    loaded = loaded ? b.select(place.isInside, here, loaded) : here;
  }
  return Values{loaded};
}

Converter::Converted Converter::convertStore(Operation *op) {
  Values operands = getOperands(op);
  Value mask = findMask(operands, 2);
  FailureOr<SmallVector<Place>> places = locate(op, mask);
  if (failed(places))
    return failure();
  for (const Place &place : *places)
    tile::StoreOp::create(b, operands[1], place.memory, place.index,
                          place.extent, ArrayRef(kNoAxis), ArrayRef(kUnitStep),
                          ValueRange(), ArrayRef<int64_t>(), mask);
  return Values();
}

Converter::Converted Converter::convertAtomic(Operation *op) {
  using enum tile::AtomicKind;
  using enum tile::MemoryOrder;
  // In the order of Triton's enumerations, which count from 1.
  constexpr std::array kKinds{And, Or,  Xor,  Add,  Add,
                              Max, Min, UMax, UMin, Exchange};
  constexpr std::array kOrders{Relaxed, Acquire, Release, AcquireRelease};
  bool compares = isNamed(op, "tt.atomic_cas");
  size_t kind = getInteger(op, "atomic_rmw_op") - 1,
         order = getInteger(op, "sem") - 1;
  if ((!compares && kind >= kKinds.size()) || order >= kOrders.size())
    return refuse(op->getLoc(), "this kind of atomic");
  if (getInteger(op, "scope") == kSystemScope)
    return refuse(op->getLoc(), "an atomic with the scope \"sys\"");
  Values operands = getOperands(op);
  Value value = operands[compares ? 2 : 1];
  Type element = getElementTypeOrSelf(value);
  bool adds = !compares && kKinds[kind] == Add;
  if (element.getIntOrFloatBitWidth() < 32 && !(adds && element.isFloat(16)))
    return refuse(op->getLoc(), "this atomic on ") << element;
  Value mask = compares ? nullptr : findMask(operands, 2);
  FailureOr<SmallVector<Place>> places = locate(op, mask);
  if (failed(places))
    return failure();
  return Values{createAtomic(*places, compares ? CompareExchange : kKinds[kind],
                             kOrders[order], value, mask,
                             compares ? operands[1] : nullptr)};
}

} // namespace tilec::triton
