#include "tools/tilec/Workload.h"

#include "runtime/Numbers.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Npy.h"
#include "tools/tilec/Views.h"

#include "llvm/Support/xxhash.h"

namespace tilec::cli {

/// Beside an input this reads as NaN, or as -1. An output has other bytes, so
/// that copying one guard to another shows too.
static constexpr std::byte kInputGuard{0xff}, kOutputGuard{0xa5};

Workload::Workload(const Signature &kernel, std::span<const Binding> bindings)
    : binder(kernel) {
  for (const Binding &binding : bindings) {
    if (!given.insert(binding.name).second)
      throw ArgumentError("'" + binding.name.str() + "' is given twice",
                          kernel.find(binding.name));
    add(binding);
  }
  resolveAliases();
}

void Workload::fail(int parameter, const std::string &why) const {
  throw ArgumentError("cannot pass that as '" +
                          getKernel().parameters[parameter].name + "': " + why,
                      parameter);
}

void Workload::add(const Binding &binding) {
  int parameter = getKernel().find(binding.name);
  ArgumentValue value = parseValue(binding.value);
  if (parameter < 0 || !getKernel().parameters[parameter].isTensor() ||
      !std::holds_alternative<std::string_view>(value)) {
    values.push_back({binding.name, value});
    return;
  }
  TensorSource source;
  try {
    source = parseTensorSource(binding.value);
  } catch (const Error &error) {
    fail(parameter, error.what());
  }
  if (source.isAlias)
    aliases.push_back({parameter, source});
  else
    place(parameter, load(source), source.views);
}

void Workload::place(int parameter, Tensor tensor, llvm::StringRef views) {
  try {
    tensor.view = applyViews(tensor.view, views);
  } catch (const Error &error) {
    fail(parameter, error.what());
  }
  if (getKernel().parameters[parameter].isWritable())
    blocks[tensor.block].fillGuards(kOutputGuard);
  tensors[parameter] = tensor;
}

Tensor Workload::allocate(const TensorView &dense) {
  blocks.emplace_back(getFootprint(dense).value_or(Footprint{}).end);
  blocks.back().fillGuards(kInputGuard);
  Tensor tensor{blocks.size() - 1, dense};
  tensor.view.address = Block::kGuardBytes;
  return tensor;
}

Tensor Workload::load(const TensorSource &source) {
  std::string path = source.origin.str();
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(path);
  NpyArray array;
  try {
    array = parseNpy(file->getBuffer());
  } catch (const Error &error) {
    throw Error("error: cannot read '" + path + "': " + error.what());
  }
  TensorView dense = array.view;
  dense.type = source.type.value_or(dense.type);
  Tensor tensor = allocate(dense);

  int64_t size = array.view.getElementBytes();
  uint64_t to = tensor.at(blocks.back().getAddress()).address;
  for (size_t at = 0; at < array.data.size(); at += size) {
    uint64_t bits = loadElement(std::bit_cast<uint64_t>(&array.data[at]), size);
    storeElement(to, dense.getElementBytes(),
                 convert(array.view.type, dense.type, bits));
    to += dense.getElementBytes();
  }
  return tensor;
}

void Workload::resolveAliases() {
  for (size_t i = 0; i < aliases.size();) {
    Alias alias = aliases[i++];
    int origin = getKernel().find(alias.source.origin);
    if (origin < 0 || !getKernel().parameters[origin].isTensor())
      fail(alias.parameter, "'" + getKernel().name + "' has no tensor '" +
                                alias.source.origin.str() + "'");
    if (tensors.contains(origin)) {
      place(alias.parameter, tensors[origin], alias.source.views);
      aliases.erase(aliases.begin() + static_cast<int>(i) - 1);
      i = 0;
    }
  }
}

void Workload::fill(uint64_t seed) {
  for (auto [index, parameter] : llvm::enumerate(getKernel().parameters)) {
    int i = static_cast<int>(index);
    Call call = bind(blocks);
    if (!parameter.isTensor() || call.isBound(i) ||
        llvm::is_contained(
            llvm::map_range(aliases,
                            [](auto &alias) { return alias.parameter; }),
            i))
      continue;
    Tensor tensor = allocate(call.describe(i));
    if (parameter.kind != Parameter::Kind::Out)
      fillRandom(tensor.at(blocks.back().getAddress()),
                 seed ^ llvm::xxh3_64bits(parameter.name));
    place(i, tensor, "");
    resolveAliases();
  }
  if (!aliases.empty())
    fail(aliases.front().parameter, "'" + aliases.front().source.origin.str() +
                                        "' has no memory of its own");
}

Call Workload::bind(std::span<const uint64_t> addresses) const {
  std::vector<NamedValue> arguments = values;
  for (const auto &[parameter, tensor] : tensors)
    arguments.push_back({getKernel().parameters[parameter].name,
                         tensor.at(addresses[tensor.block])});
  Call call;
  call.bind(binder, arguments);
  return call;
}

Call Workload::bind(const std::vector<Block> &copies) const {
  return bind(llvm::map_to_vector(
      copies, [](const Block &block) { return block.getAddress(); }));
}

Call Workload::bindForCompiling(std::span<const int> present) const {
  Call call = bind(blocks);
  call.completeForCompiling(/*overlaps=*/!aliases.empty(), present);
  return call;
}

void Workload::checkGuards(const std::vector<Block> &results) const {
  for (size_t block = 0; block < blocks.size(); ++block) {
    Block expected = blocks[block];
    const std::string *name = nullptr;
    uint64_t start = 0;
    for (const auto &[index, tensor] : tensors) {
      const Parameter &parameter = getKernel().parameters[index];
      if (tensor.block != block)
        continue;
      if (!name || parameter.isWritable()) {
        name = &parameter.name;
        start = tensor.view.address;
      }
      int64_t size = tensor.view.getElementBytes();
      if (parameter.isWritable())
        forEachElement(tensor.view, [&](uint64_t offset) {
          storeElement(expected.getAddress() + offset, size,
                       loadElement(results[block].getAddress() + offset, size));
        });
    }
    std::span<const std::byte> want = expected.getBytes(),
                               got = results[block].getBytes();
    if (!name || std::memcmp(want.data(), got.data(), want.size()) == 0)
      continue;
    int64_t offset = std::ranges::mismatch(want, got).in1 - want.begin() -
                     static_cast<int64_t>(start);
    throw Error("error: the kernel wrote outside its results, at byte " +
                std::to_string(offset) + " from the start of '" + *name + "'");
  }
}

} // namespace tilec::cli
