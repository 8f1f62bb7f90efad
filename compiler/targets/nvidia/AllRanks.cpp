// `multimem` moves 4, 8 or 16 bytes, and only floats come in vectors. Anything
// narrower, such as the odd end of a row, goes to each rank by its own address.

#include "compiler/targets/nvidia/AllRanks.h"

#include "runtime/kernel/RankArguments.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace tilec::nvidia {

constexpr int64_t kWordBytes = 4;

Value findMulticastArgument(tile::AccessOpInterface access) {
  return tile::findArgument(
      access, getMulticastName(tile::getArgumentName(access.getMemory())));
}

/// The bytes from this rank's copy to that of `rank`.
static Value getDistance(Lowering &b, tile::AccessOpInterface access,
                         int64_t rank) {
  Value stride = b.mul(b.get(access.getMemory())[1],
                       tile::getElementBytes(access.getTile().getType()));
  return b.mul(b.sub(b.i64(rank), b.getScalar(access.getOffsets().front())),
               stride);
}

Address getMulticastAddress(Lowering &b, tile::AccessOpInterface access,
                            Address address) {
  b.requirePtx(81); // Only `multimem` takes such an address.
  Value shift = b.sub(b.getScalar(findMulticastArgument(access)),
                      b.getScalar(access.getMemory()));
  return {b.add(address.base, b.add(shift, getDistance(b, access, 0))),
          address.offset};
}

static SmallVector<Address>
listCopies(Lowering &b, tile::AccessOpInterface access, Address address) {
  int64_t ranks = getConstantIntValue(access.getExtents().front()).value_or(0);
  return llvm::map_to_vector(llvm::seq(ranks), [&](int64_t rank) {
    return Address{b.add(address.base, getDistance(b, access, rank)),
                   address.offset};
  });
}

/// `.v4` and `{$0, $1, $2, $3}`, or the same for one word.
static std::pair<std::string, std::string> describeVector(size_t words) {
  if (words == 1)
    return {"", "$0"};
  return {".v" + std::to_string(words), ThreadBuilder::listOperands(0, words)};
}

Fragment loadFromAllRanks(Lowering &b, tile::AccessOpInterface load,
                          Address address, int64_t count, Value predicate) {
  Type element = getRegisterType(load.getTile().getType());
  int64_t elementBytes = tile::getElementBytes(element),
          bytes = count * elementBytes;
  if (bytes < kWordBytes) {
    Value sum = b.zero(b.getF32Type());
    for (Address copy : listCopies(b, load, address))
      sum = arith::AddFOp::create(
          b, sum,
          b.convert(b.load(copy, element, 1, predicate).front(), element,
                    sum.getType(), /*isUnsigned=*/false));
    return {b.convert(sum, sum.getType(), element, /*isUnsigned=*/false)};
  }

  int64_t wordBytes = std::max(elementBytes, kWordBytes);
  int64_t step = element.isFloat() && !element.isF64() ? bytes : wordBytes;
  auto [vector, list] = describeVector(step / wordBytes);
  tile::AtomicKind kind = cast<tile::LoadOp>(load).getCombiner();
  std::string operation =
      element.isFloat(16)
          ? formatv("add.acc::f32{0}.{1}x2", vector, element).str()
      : element.isFloat()
          ? formatv("add{0}.{1}", vector, element).str()
          : getOperationName(kind, element, b.target).value_or("");
  if (element.isFloat(16))
    b.requirePtx(82); // For `.acc::f32`.
  address = getMulticastAddress(b, load, address);
  Fragment words;
  for (int64_t first = 0; first < bytes; first += step)
    words.append(b.updatePtx(
        formatv("multimem.ld_reduce.weak.global.{0} {1}, [${2}+{3}];",
                operation, list, step / wordBytes, address.offset + first),
        Fragment(step / wordBytes, b.zero(b.getIntegerType(8 * wordBytes))),
        address.base, predicate));
  return b.unpack(words, element, count);
}

void storeToAllRanks(Lowering &b, tile::AccessOpInterface store,
                     Address address, ValueRange elements, Value predicate) {
  if (std::ssize(elements) * tile::getElementBytes(elements.front().getType()) <
      kWordBytes) {
    for (Address copy : listCopies(b, store, address))
      b.store(copy, elements, predicate);
    return;
  }
  // A store does no arithmetic, so any bits can travel as `f32`.
  Fragment words;
  for (Value word : b.pack(elements))
    words.append(
        word.getType().isInteger(32)
            ? Fragment{word}
            : Fragment{b.resize(word, 32), b.resize(b.shr(word, 32), 32)});
  size_t count = words.size();
  auto [vector, list] = describeVector(count);
  address = getMulticastAddress(b, store, address);
  words.push_back(address.base);
  b.ptx(formatv("multimem.st.weak.global{0}.f32 [${1}+{2}], {3};", vector,
                count, address.offset, list),
        words, {}, predicate);
}

} // namespace tilec::nvidia
