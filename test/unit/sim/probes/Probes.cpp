#include "test/unit/sim/probes/Probes.h"

#include <cstring>
#include <random>

namespace tilec::sim {

Probes getProbes() {
  Probes probes;
  addArithmeticProbes(probes);
  addMatrixProbes(probes);
  addCopyProbes(probes);
  return probes;
}

std::string formatRecord(const std::string &probe, const Trial &trial,
                         const Bytes &output) {
  uint64_t digest = 0xcbf29ce484222325U; // FNV-1a
  for (std::byte byte : output)
    digest = (digest ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
  return formatText("{} {:016x} {}", probe, digest, trial.name);
}

Bytes makeRandomBytes(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size);
  for (std::byte &byte : bytes)
    byte = static_cast<std::byte>(random());
  return bytes;
}

Bytes makeSmallNumbers(size_t size, FloatFormat format, size_t elementBytes,
                       uint64_t seed) {
  Bytes bytes = makeRandomBytes(size, seed);
  for (size_t at = 0; at < size; at += elementBytes) {
    uint64_t bits = format.encode(static_cast<int>(bytes[at]) % 7 - 3);
    std::memcpy(&bytes[at], &bits, elementBytes);
  }
  return bytes;
}

static std::string loopOverWords(size_t size, unsigned threads,
                                 const std::string &body) {
  return formatText(R"({{
.reg .b32 at, shared, word;
.reg .b64 global;
.reg .pred done;
shl.b32 at, %t, 2;
next:
setp.ge.u32 done, at, {};
@done bra end;
add.u32 shared, %smem, at;
cvt.u64.u32 global, at;
{}
add.u32 at, at, {};
bra next;
end:
fence.proxy.async;
bar.sync 0;
}}
)",
                    size, body, 4 * threads);
}

std::string fillShared(size_t size, unsigned threads) {
  return loopOverWords(size, threads, R"(add.u64 global, global, %in;
ld.global.b32 word, [global];
st.shared.b32 [shared], word;)");
}

std::string dumpShared(size_t size, unsigned threads) {
  return loopOverWords(size, threads,
                       formatText(R"(add.u64 global, global, %out;
mad.wide.u32 global, %cta, {}, global;
ld.shared.b32 word, [shared];
st.global.b32 [global], word;)",
                                  size));
}

} // namespace tilec::sim
