#include "test/unit/sim/Snippet.h"

#include <array>

namespace tilec::sim {

std::string Snippet::getPtx() const {
  return R"(.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 dynamic[];
)" + declarations +
         R"(
.visible .entry snippet(.param .u64 in, .param .u64 out,
                        .param .align 64 .b8 map[128])
)" + directives +
         R"(
{
.reg .pred %p<8>, %first, %second;
.reg .b16 %h<8>;
.reg .b32 %r<160>, %t, %cta, %smem;
.reg .b64 %rd<16>, %in, %out, %map;
ld.param.u64 %in, [in];
ld.param.u64 %out, [out];
mov.u64 %map, map;
cvta.param.u64 %map, %map;
mov.u32 %t, %tid.x;
mov.u32 %cta, %ctaid.x;
mov.u32 %smem, dynamic;
setp.eq.u32 %first, %t, 0;
shr.u32 %r0, %t, 5;
setp.eq.u32 %second, %r0, 1;
)" + body +
         "\nret;\n}\n";
}

Bytes Snippet::run(Device &device) const {
  std::unique_ptr<DeviceModule> module = device.load(getPtx(), "");
  std::unique_ptr<DeviceFunction> function =
      module->getFunction("snippet", shape);
  uint64_t in = device.allocate(input.size(), nullptr);
  uint64_t out = device.allocate(output.size(), nullptr);
  device.write(in, input);
  device.write(out, output);
  EncodedTensorMap encoded;
  if (map) {
    TensorMap placed = *map;
    placed.address += mapsOutput ? out : in;
    encoded = device.encode(placed);
  }
  function->launch(clusters, std::array<void *, 3>{&in, &out, &encoded},
                   nullptr);
  device.synchronize(nullptr);
  Bytes result(output.size());
  device.read(out, result);
  device.release(in, nullptr);
  device.release(out, nullptr);
  return result;
}

} // namespace tilec::sim
