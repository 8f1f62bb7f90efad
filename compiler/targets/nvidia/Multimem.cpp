// `multimem` moves 4, 8 or 16 bytes, and only floats come in vectors. Anything
// narrower, such as the odd end of a row, goes to each rank by its own address.

#include "compiler/lower/AllRanks.h"
#include "compiler/lower/Conversions.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace tilec::nvidia {

constexpr int64_t kWordBytes = 4;

/// `.v4` and `{$0, $1, $2, $3}`, or the same for one word.
static std::pair<std::string, std::string> describeVector(size_t words) {
  if (words == 1)
    return {"", "$0"};
  return {".v" + std::to_string(words), listOperands(0, words)};
}

Fragment PtxEmitter::loadFromAllRanks(tile::AccessOpInterface access,
                                      Address address, int64_t count,
                                      Value predicate) {
  Type element = getRegisterType(access.getTile().getType());
  int64_t elementBytes = tile::getElementBytes(element),
          bytes = count * elementBytes;
  if (bytes < kWordBytes) {
    Value sum = b.zero(b.getF32Type());
    for (Address copy : listCopies(b, access, address))
      sum = arith::AddFOp::create(
          b, sum,
          convert(*this, load(copy, element, 1, predicate).front(), element,
                  sum.getType(), /*isUnsigned=*/false));
    return {convert(*this, sum, sum.getType(), element, /*isUnsigned=*/false)};
  }

  int64_t wordBytes = std::max(elementBytes, kWordBytes);
  int64_t step = element.isFloat() && !element.isF64() ? bytes : wordBytes;
  auto [vector, list] = describeVector(step / wordBytes);
  tile::AtomicKind kind = cast<tile::LoadOp>(access).getCombiner();
  std::string operation =
      element.isFloat(16)
          ? formatv("add.acc::f32{0}.{1}x2", vector, element).str()
      : element.isFloat() ? formatv("add{0}.{1}", vector, element).str()
                          : getOperationName(kind, element).value_or("");
  // `.acc::f32` came after `multimem` itself.
  requirePtx(element.isFloat(16) ? 82 : 81);
  address = getMulticastAddress(b, access, address);
  Fragment words;
  for (int64_t first = 0; first < bytes; first += step)
    words.append(updatePtx(
        b,
        formatv("multimem.ld_reduce.weak.global.{0} {1}, [${2}+{3}];",
                operation, list, step / wordBytes, address.offset + first),
        Fragment(step / wordBytes, b.zero(b.getIntegerType(8 * wordBytes))),
        address.base, predicate));
  return b.unpack(words, element, count);
}

void PtxEmitter::storeToAllRanks(tile::AccessOpInterface access,
                                 Address address, ValueRange elements,
                                 Value predicate) {
  if (std::ssize(elements) * tile::getElementBytes(elements.front().getType()) <
      kWordBytes) {
    for (Address copy : listCopies(b, access, address))
      store(copy, elements, predicate, /*barrier=*/{});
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
  requirePtx(81);
  address = getMulticastAddress(b, access, address);
  words.push_back(address.base);
  ptx(b,
      formatv("multimem.st.weak.global{0}.f32 [${1}+{2}], {3};", vector, count,
              address.offset, list),
      words, {}, predicate);
}

} // namespace tilec::nvidia
