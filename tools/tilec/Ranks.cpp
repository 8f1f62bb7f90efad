#include "tools/tilec/Ranks.h"

#include "runtime/cuda/CudaDevice.h"
#include "simulator/Simulator.h"

namespace tilec::cli {

std::vector<Call> bindRanks(const Workload &workload,
                            std::span<const uint64_t> addresses) {
  std::vector<Call> calls;
  for (uint32_t rank = 0; rank < workload.countRanks(); ++rank) {
    calls.push_back(workload.bind(addresses, rank));
    calls.back().complete();
    if (calls.back().getKey() != calls.front().getKey())
      throw Error("error: the tensors of rank " + std::to_string(rank) +
                  " overlap differently from those of rank 0");
  }
  return calls;
}

static std::string runOnSimulator(sim::Simulator &simulator,
                                  const Executable &executable,
                                  const Workload &workload,
                                  std::span<const uint64_t> addresses) {
  for (const auto &[parameter, tensor] : workload.getTensors())
    if (workload.getKernel().parameters[parameter].isPeers)
      simulator.setPeers(addresses[tensor.block], workload.countRanks(),
                         tensor.view.strides[0] *
                             tensor.view.getElementBytes());
  std::vector<Call> calls = bindRanks(workload, addresses);
  std::vector<sim::LinkBytes> links =
      simulator.runRanks(calls.size(), [&](unsigned rank) {
        executable.run(calls[rank], nullptr);
      });
  std::string lines;
  for (auto [rank, link] : llvm::enumerate(links))
    lines += llvm::formatv("rank {0} sent {1} bytes and received {2}\n", rank,
                           link.sent, link.received);
  return lines;
}

static void runOnGpu(cuda::CudaDevice &gpu, const Executable &executable,
                     std::span<const Call> calls) {
  const cuda::Driver &driver = cuda::getDriver();
  cuda::ContextScope scope(driver, gpu.getContext());
  std::vector<std::unique_ptr<void, cuda::Result (*)(cuda::Handle)>> streams;
  while (streams.size() < calls.size()) {
    cuda::Handle stream = nullptr;
    driver.check(driver.createStream(&stream, cuda::kStreamNonBlocking),
                 "make a stream");
    streams.emplace_back(stream, driver.destroyStream);
  }
  for (auto [call, stream] : llvm::zip_equal(calls, streams))
    executable.run(call, stream.get());
  for (const auto &stream : streams)
    gpu.synchronize(stream.get());
}

std::string runRanks(Device &device, const Executable &executable,
                     const Workload &workload,
                     std::span<const uint64_t> addresses) {
  if (workload.countRanks() == 1) {
    executable.run(bindRanks(workload, addresses).front(), nullptr);
    device.synchronize(nullptr);
    return "";
  }
  if (auto *simulator = dynamic_cast<sim::Simulator *>(&device))
    return runOnSimulator(*simulator, executable, workload, addresses);
  // No other platform has ranks.
  runOnGpu(dynamic_cast<cuda::CudaDevice &>(device), executable,
           bindRanks(workload, addresses));
  return "";
}

} // namespace tilec::cli
