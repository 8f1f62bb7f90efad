// One thread's loads, stores and copies.

#include "compiler/targets/nvidia/PtxEmitter.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace tilec::nvidia {

/// Such as `.v4.b32`.
static std::string describeWords(int64_t bytes, int64_t words) {
  return formatv("{0}.b{1}", words > 1 ? ".v" + std::to_string(words) : "",
                 8 * bytes / words);
}

Fragment PtxEmitter::load(Address address, Type element, int64_t count,
                          Value predicate, Value other) {
  int64_t elementBytes = tile::getElementBytes(element),
          bytes = count * elementBytes;
  int64_t wordBytes =
      std::clamp<int64_t>(bytes, 2, std::max<int64_t>(elementBytes, 4));
  int64_t words = llvm::divideCeilSigned(bytes, wordBytes);
  Type word = b.getIntegerType(8 * wordBytes);
  std::string text = formatv(
      "ld.{0}{1} {2}, [${3}+{4}];", address.isShared() ? "shared" : "global",
      describeWords(bytes, words), words > 1 ? listOperands(0, words) : "$0",
      words, address.offset);
  bool always = !predicate || matchPattern(predicate, m_One());
  Fragment loaded = b.unpack(
      always ? ptx(b, text, address.base, SmallVector<Type>(words, word))
             : updatePtx(b, text,
                         other ? b.pack(Fragment(count, other))
                               : Fragment(words, b.zero(word)),
                         address.base, predicate),
      element, count);
  // LLVM would negate these as integers, where a float's users do it for
  // nothing.
  if (element.isF32() && address.isShared())
    for (Value &value : loaded)
      value = LLVM::CallIntrinsicOp::create(
                  b, element, b.getStringAttr("llvm.arithmetic.fence"), value)
                  .getResult(0);
  return loaded;
}

void PtxEmitter::store(Address address, ValueRange elements, Value predicate,
                       Value barrier) {
  Fragment packed = b.pack(elements);
  int64_t words = std::ssize(packed);
  int64_t bytes =
      std::ssize(elements) * tile::getElementBytes(elements.front().getType());
  auto emit = [&](StringRef form, ValueRange addresses) {
    ptx(b,
        formatv("st.{0}{1} [${2}+{3}], {4}{5};", form,
                describeWords(bytes, words), words, address.offset,
                words > 1 ? listOperands(0, words) : "$0",
                barrier ? formatv(", [${0}]", words + 1).str() : ""),
        llvm::to_vector(llvm::concat<Value>(packed, addresses)), {}, predicate);
  };
  if (!address.isShared() || b.ctas == 1)
    return emit(address.isShared() ? "shared" : "global", address.base);
  if (barrier)
    requirePtx(81);
  for (int64_t cta : llvm::seq(b.ctas)) {
    auto inCta = [&](Value local) {
      return purePtx(b, "mapa.shared::cluster.u32 $0, $1, $2;", b.getI32Type(),
                     {local, b.i32(cta)});
    };
    if (barrier)
      emit("async.shared::cluster.mbarrier::complete_tx::bytes",
           {inCta(address.base), inCta(barrier)});
    else
      emit("shared::cluster", inCta(address.base));
  }
}

void PtxEmitter::prefetch(Address address, Value predicate) {
  ptx(b, formatv("prefetch.global.L2 [$0+{0}];", address.offset), address.base,
      {}, predicate);
}

void PtxEmitter::startCopy(Address from, Address to, int64_t size, Value bytes,
                           Value predicate) {
  ptx(b,
      formatv("cp.async.{0}.shared.global [$0+{1}], [$1+{2}], {3}, $2;",
              size == 16 ? "cg" : "ca", to.offset, from.offset, size),
      {to.base, from.base, bytes}, {}, predicate);
}

} // namespace tilec::nvidia
