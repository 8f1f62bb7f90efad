/// Runs one launch of another compiler's code on the simulator.
///
///   sim-launch CODE ENTRY THREADS CTAS CLUSTER SHARED_BYTES early|late|SEED
///   ARGUMENT...
///
/// An argument is `i32 N`, `i64 N`, `pointer FILE`, or `map FILE ELEMENT_BYTES
/// SWIZZLE_BYTES RANK` and then an extent and a box for each dimension,
/// innermost first. Each file holds a buffer's bytes, before the launch and
/// after.

#include "simulator/Simulator.h"
#include "tilec/Error.h"

#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>

using namespace tilec;

namespace {

std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

class Launcher {
public:
  Launcher(int argc, char **argv) : words(argv + 1, argv + argc) {}

  void run() {
    std::string code = readFile(take()), entry = take();
    LaunchShape shape;
    shape.threads = takeNumber();
    uint32_t ctas = takeNumber();
    shape.clusterSize = takeNumber();
    shape.sharedBytes = takeNumber();
    device = sim::createSimulator(takeOptions());
    std::vector<void *> arguments;
    while (!words.empty())
      arguments.push_back(&values.emplace_back(takeArgument()));
    device->load(code, "")
        ->getFunction(entry, shape)
        ->launch(ctas / shape.clusterSize, arguments, nullptr);
    for (auto &[path, buffer] : buffers) {
      device->read(buffer.address,
                   std::as_writable_bytes(std::span(buffer.bytes)));
      std::ofstream(path, std::ios::binary) << buffer.bytes;
    }
  }

private:
  struct Buffer {
    std::string bytes;
    uint64_t address;
  };

  std::string take() {
    if (words.empty())
      throw Error("error: the command line ends too soon");
    std::string word = words.front();
    words.pop_front();
    return word;
  }
  uint64_t takeNumber() { return std::stoull(take()); }

  sim::Options takeOptions() {
    sim::Options options{.isLenient = true};
    if (std::string order = take(); order == "early" || order == "late")
      options.completion =
          order == "early" ? sim::Completion::Early : sim::Completion::Late;
    else
      options.seed = std::stoull(order);
    return options;
  }

  uint64_t takeBuffer() {
    std::string path = take();
    Buffer &buffer = buffers[path] = {readFile(path), 0};
    buffer.address = device->allocate(buffer.bytes.size(), nullptr);
    device->write(buffer.address, std::as_bytes(std::span(buffer.bytes)));
    return buffer.address;
  }

  /// A map is the largest of them.
  EncodedTensorMap takeArgument() {
    std::string kind = take();
    if (kind != "map") {
      uint64_t bits = kind == "pointer" ? takeBuffer() : takeNumber();
      EncodedTensorMap value;
      std::memcpy(value.bytes.data(), &bits, sizeof bits);
      return value;
    }
    TensorMap map{.address = takeBuffer()};
    uint64_t stride = map.elementBytes = takeNumber();
    map.swizzleBytes = takeNumber();
    map.rank = takeNumber();
    for (uint32_t i = 0; i < map.rank; stride *= map.extents[i++]) {
      map.strides.at(i) = stride;
      map.extents[i] = takeNumber();
      map.box[i] = takeNumber();
    }
    return device->encode(map);
  }

  std::deque<std::string> words;
  std::unique_ptr<sim::Simulator> device;
  std::map<std::string, Buffer> buffers;
  std::deque<EncodedTensorMap> values;
};

} // namespace

int main(int argc, char **argv) {
  try {
    Launcher(argc, argv).run();
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
