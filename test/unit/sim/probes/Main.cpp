#include "runtime/cuda/CudaDevice.h"
#include "simulator/Simulator.h"
#include "test/unit/sim/probes/Probes.h"

#include <cstdio>
#include <fstream>

using namespace tilec;

static constexpr const char *kUsage =
    R"(usage: sim-probes                           lists the probes
       sim-probes cuda|sim PROBE [FOLDER]   prints one probe's records, and keeps
                                            each trial's PTX and output in FOLDER
)";

static void runProbe(Device &device, const std::string &name,
                     const char *folder) {
  int index = 0;
  for (const sim::Trial &trial : sim::getProbes().at(name)()) {
    std::string path =
        sim::formatText("{}/{}.{}", folder ? folder : "", name, index++);
    if (folder)
      std::ofstream(path + ".ptx") << trial.snippet.getPtx();
    sim::Bytes output = trial.snippet.run(device);
    if (folder)
      std::ofstream(path + ".bin", std::ios::binary)
          .write(reinterpret_cast<const char *>(output.data()),
                 static_cast<std::streamsize>(output.size()));
    std::puts(sim::formatRecord(name, trial, output).c_str());
    std::fflush(stdout);
  }
}

int main(int argc, char **argv) try {
  if (argc == 1) {
    for (const auto &[name, probe] : sim::getProbes())
      std::puts(name.c_str());
    return 0;
  }
  std::string_view device = argv[1];
  if (argc < 3 || (device != "cuda" && device != "sim") ||
      !sim::getProbes().contains(argv[2])) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  if (device == "sim")
    runProbe(*sim::createSimulator(), argv[2], argv[3]);
  else
    runProbe(cuda::CudaDevice::get(0), argv[2], argv[3]);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
