#include "tools/tilec/Commands.h"

#include "compiler/explain/Explain.h"
#include "runtime/plan/Timing.h"
#include "tools/tilec/Compare.h"
#include "tools/tilec/Devices.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Npy.h"
#include "tools/tilec/Ranks.h"
#include "tools/tilec/Session.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

#include "tools/tilec/lsp/Server.h"
#include <cstdio>

namespace tilec::cli {
namespace {

using driver::Compilation;
using driver::Cubin;

void printLine(const std::string &text) { std::puts(text.c_str()); }

Call completeCall(Call call) {
  call.complete();
  return call;
}

/// Copies blocks to a device. The caller releases the memory.
std::vector<uint64_t> upload(Device &device, const std::vector<Block> &blocks) {
  std::vector<uint64_t> addresses;
  for (const Block &block : blocks) {
    addresses.push_back(device.allocate(block.getBytes().size(), nullptr));
    device.write(addresses.back(), block.getBytes());
    // The simulator catches stray reads too, and names their line.
    if (auto *simulator = dynamic_cast<sim::Simulator *>(&device))
      simulator->setGuards(addresses.back(), Block::kGuardBytes);
  }
  return addresses;
}

std::vector<Block> runOnDevice(Device &device, const Executable &executable,
                               const Workload &workload,
                               bool printsLinks = false) {
  std::vector<Block> blocks = workload.getBlocks();
  std::vector<uint64_t> addresses = upload(device, blocks);
  std::string links = runRanks(device, executable, workload, addresses);
  if (printsLinks)
    std::fputs(links.c_str(), stdout);
  for (auto [block, address] : llvm::zip_equal(blocks, addresses)) {
    device.read(address, block.getBytes());
    device.release(address, nullptr);
  }
  return blocks;
}

/// Measures the likely candidates, so that `session` chooses the winner.
void tune(const Session &session, const Workload &workload, GpuDevice &gpu) {
  std::vector<uint64_t> addresses = upload(gpu, workload.getBlocks());
  Call call = completeCall(workload.bind(addresses));
  tuning::Choice winner =
      session.getTuner(call, &gpu)
          .measure(call, *tuning::createTrack(gpu), nullptr);
  for (uint64_t address : addresses)
    gpu.release(address, nullptr);
  printLine("tuned: " + formatChoice(winner));
}

std::vector<Block> runOnInterpreter(Compilation &compilation,
                                    const Workload &workload,
                                    uint32_t processors,
                                    llvm::raw_ostream *output = nullptr) {
  std::vector<Block> blocks = workload.getBlocks();
  auto addresses = llvm::map_to_vector(blocks, std::mem_fn(&Block::getAddress));
  compilation.interpretRanks(bindRanks(workload, addresses), processors,
                             output);
  return blocks;
}

TensorView locateIn(const std::vector<Block> &blocks, const Tensor &tensor) {
  return tensor.at(blocks[tensor.block].getAddress());
}

void compareResults(const Workload &workload, const std::vector<Block> &got,
                    const std::vector<Block> &want, double tolerance) {
  std::string errors;
  for (const auto &[index, tensor] : workload.getTensors())
    if (workload.getKernel().parameters[index].isWritable())
      if (std::optional<std::string> mismatch = findMismatch(
              locateIn(got, tensor), locateIn(want, tensor), tolerance))
        errors += "error: '" + workload.getName(index, tensor) +
                  "' differs from the interpreter's in " + *mismatch + "\n";
  if (!errors.empty())
    throw Error(errors);
}

/// `name` is a tensor's, or such as `ys[2]`.
const Tensor &findSaved(const Workload &workload, llvm::StringRef name) {
  int parameter = workload.getKernel().find(name.split('[').first);
  for (const auto &[index, tensor] :
       llvm::make_range(workload.getTensors().equal_range(parameter)))
    if (workload.getName(index, tensor) == name)
      return tensor;
  bool isList =
      parameter >= 0 && workload.getKernel().parameters[parameter].isList;
  throw ArgumentError("cannot save '" + name.str() + "': " +
                          (isList
                               ? "name one member, by its position in brackets"
                               : "this call has no such tensor"),
                      parameter);
}

void saveResults(const Workload &workload, const std::vector<Block> &results,
                 std::span<const Binding> saves) {
  std::vector<OutputFile> files;
  for (const Binding &save : saves) {
    TensorView view = locateIn(results, findSaved(workload, save.name));
    files.push_back(
        {save.value.str(), formatNpyHeader(view) +
                               gatherElements(view, getSavedType(view.type))});
  }
  writeFiles(files);
}

} // namespace

uint64_t runAndDigest(const Options &options) {
  std::vector<Binding> saves = splitBindings(options.saves);
  std::string kind = options.device;
  if (kind == "auto")
    kind = options.counters || !findPresentPlatform() ? "sim" : "gpu";
  const Platform *platform =
      kind == "sim" || kind == "cpu" ? nullptr : &choosePlatform(kind);
  if (platform)
    kind = platform->name;
  if (options.counters && kind != "sim")
    throw UsageError("error: --counters needs --device sim");
  if (!options.editedPtx.empty() && kind == "cpu")
    throw UsageError("error: --ptx needs --device sim or a GPU");
  Session session(options);
  const Signature &kernel = session.findKernel(options.kernel);
  if (kind == "cpu")
    session.getSource("--device cpu");
  llvm::StringSet<> paths;
  for (const Binding &save : saves) {
    session.refuseToOverwriteSource(save.value.str());
    if (!paths.insert(save.value).second)
      throw UsageError("error: --save names '" + save.value.str() + "' twice");
  }

  uint32_t processors =
      options.processors ? options.processors : driver::kDefaultProcessors;
  std::unique_ptr<sim::Simulator> simulator;
  GpuDevice *gpu = nullptr;
  Device *device = nullptr;
  if (kind == "sim") {
    simulator = sim::createSimulator({.completion = options.completion,
                                      .seed = options.seed,
                                      .processors = processors,
                                      .showProgress = true});
    device = simulator.get();
  } else if (platform) {
    if (options.world > 1)
      platform->requireRanks();
    device = gpu = &openGpu(*platform, options.ordinal,
                            "use --device sim to run on the simulator");
    // The ranks share it, and each must be resident while the others wait.
    uint32_t share =
        std::max(device->getProcessors() / std::max(options.world, 1U), 1U);
    if (options.world > 1 && options.processors > share)
      throw UsageError("error: --processors is over each rank's share of the "
                       "GPU, which is " +
                       std::to_string(share));
    processors = options.processors ? processors : share;
  }

  uint64_t digest = 0;
  session.withWorkload(kernel, [&](Workload &workload) {
    // Ranks that share one GPU have no multicast.
    if (!options.noMulticast && !gpu)
      workload.useMulticast();
    workload.fill(options.seed);
    for (const Binding &save : saves)
      findSaved(workload, save.name);
    Call call = completeCall(workload.bind(workload.getBlocks()));
    if (options.tune && gpu)
      tune(session, workload, *gpu);
    else if (options.tune)
      printLine("tuned: nothing to measure, since " + kind + " is no GPU");
    std::vector<Block> results;
    Choice reference;
    if (device) {
      Variant variant = session.getVariant(
          call, *device, simulator ? Cubin::Skip : Cubin::IfPossible);
      results = runOnDevice(*device, Executable(*device, variant, processors),
                            workload, options.counters);
      reference.specialization = variant.specialization;
    } else {
      Compilation compilation =
          session.startCompiling(kernel, session.getDefaults(call, nullptr));
      results = runOnInterpreter(compilation, workload, processors);
    }
    workload.checkGuards(results);

    for (const auto &[index, tensor] : workload.getTensors())
      if (kernel.parameters[index].isWritable() && !options.isQuiet)
        printLine(workload.getName(index, tensor) + ": " +
                  summarize(locateIn(results, tensor)));
    if (options.counters)
      std::fputs(sim::formatCounters(simulator->getCounters()).c_str(), stdout);
    if (options.check && device) {
      Compilation compilation = session.startCompiling(kernel, reference);
      compareResults(
          workload, results,
          runOnInterpreter(compilation, workload, processors, &llvm::nulls()),
          findTolerance(compilation.getKernel()));
      if (!options.isQuiet)
        printLine("check: " + kind + " agrees with the interpreter");
    } else if (options.check) {
      printLine("check: nothing to compare, since cpu is the interpreter");
    }
    saveResults(workload, results, saves);
    for (const auto &[index, tensor] : workload.getTensors())
      if (options.record && kernel.parameters[index].isWritable())
        digest ^= llvm::xxh3_64bits(
            gatherElements(locateIn(results, tensor), tensor.at(0).type));
  });
  return digest;
}

void run(const Options &options) { runAndDigest(options); }

void bench(const Options &options) {
  // Several times any GPU's L2 cache, so that no call finds its data there.
  constexpr size_t kRotatedBytes = 200'000'000, kMostSets = 64;
  if (options.world > 1)
    throw UsageError("error: 'tilec bench' times one rank, on one GPU");
  Session session(options);
  const Signature &kernel = session.findKernel(options.kernel);
  GpuDevice &device =
      openGpu(choosePlatform(options.device), options.ordinal,
              "'tilec run --device sim --counters' works without one");
  session.withWorkload(kernel, [&](Workload &workload) {
    workload.fill(options.seed);
    if (options.tune)
      tune(session, workload, device);
    Call call = completeCall(workload.bind(workload.getBlocks()));
    Executable executable(device,
                          session.getVariant(call, device, Cubin::IfPossible),
                          options.processors);
    workload.checkGuards(runOnDevice(device, executable, workload));

    size_t bytes = 0;
    for (const Block &block : workload.getBlocks())
      bytes += block.getBytes().size() - 2 * Block::kGuardBytes;
    std::vector<Enqueue> calls;
    std::vector<uint64_t> uploaded;
    while (calls.size() * bytes <= kRotatedBytes && calls.size() < kMostSets) {
      std::vector<uint64_t> addresses = upload(device, workload.getBlocks());
      llvm::append_range(uploaded, addresses);
      calls.emplace_back([&, call = completeCall(workload.bind(addresses))](
                             Stream stream) { executable.run(call, stream); });
    }
    std::vector<double> times = timeCalls(device, calls);
    for (uint64_t address : uploaded)
      device.release(address, nullptr);
    double median = times[times.size() / 2];
    printLine(llvm::formatv(
        "{0}: {1:f2} us per call ({2:f2} to {3:f2}), {4:f0} GB/s of arguments, "
        "on {5}",
        kernel.name, median, times.front(), times.back(),
        static_cast<double>(bytes) / median / 1e3, device.getName()));
    if (session.isCompiled())
      return;
    cost::Estimate estimate =
        explain::predict(session.getTuner(call, &device), call);
    printLine(llvm::formatv(
        "floor: {0}, which is {1:f0}% of that time; predicted: {2} us",
        explain::formatFloor(estimate),
        100 * std::max(estimate.computeFloor, estimate.memoryFloor) / median,
        explain::formatQuantity(estimate.time)));
  });
}

void check(const Options &options) {
  Session session(options, /*isDraft=*/true);
  const driver::Source &source = session.getSource("'tilec check'");
  std::string errors;
  auto collect = [&](llvm::function_ref<void()> step) {
    try {
      step();
    } catch (const Error &error) {
      errors += std::string(error.what()) + "\n";
    }
  };

  // A fault may hide the very kernel that the command line is about.
  auto isAbout = [&](const Signature &kernel) {
    return options.kernel.empty() || kernel.name == options.kernel;
  };
  llvm::ArrayRef<Signature> kernels = session.getKernels();
  if (llvm::none_of(kernels, isAbout))
    source.check({});
  if (!options.kernel.empty() || (kernels.empty() && !options.bindings.empty()))
    kernels = session.findKernel(options.kernel);

  std::vector<frontend::CheckRequest> requests;
  for (const Signature &kernel : kernels)
    collect([&] {
      session.withWorkload(
          kernel,
          [&](Workload &workload) {
            requests.push_back(
                {kernel.name,
                 workload.bind(workload.getBlocks()).getConstants()});
          },
          kernels);
    });
  collect([&] { source.check(requests); });
  if (!errors.empty())
    throw Error(errors);
}

void serveEditor(const Options &options) {
  lsp::serve(options.includePaths, findMachine(options));
}

} // namespace tilec::cli
