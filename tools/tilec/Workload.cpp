#include "tools/tilec/Workload.h"

#include "compiler/frontend/Habits.h"
#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/RankArguments.h"
#include "simulator/Simulator.h"
#include "tools/tilec/Files.h"
#include "tools/tilec/Npy.h"
#include "tools/tilec/Views.h"

#include "llvm/Support/xxhash.h"

namespace tilec::cli {

/// Beside an input this reads as NaN, -1 or a type's least value. An output has
/// other bytes, so that copying one guard to another shows too.
static constexpr std::byte kInputGuard{0xff}, kOutputGuard{0xa5};

static TensorView addRankAxis(TensorView view, int64_t ranks) {
  if (view.rank == TensorView::kMaxRank)
    throw Error("error: a tensor has no room for a rank axis: the limit is " +
                std::to_string(TensorView::kMaxRank) + " dimensions");
  std::shift_right(view.shape.begin(), view.shape.end(), 1);
  std::shift_right(view.strides.begin(), view.strides.end(), 1);
  view.shape[0] = ranks;
  view.strides[0] = 0;
  ++view.rank;
  return view;
}

static TensorView takeRank(TensorView view, int64_t rank) {
  view.address += rank * view.strides[0] * view.getElementBytes();
  std::shift_left(view.shape.begin(), view.shape.end(), 1);
  std::shift_left(view.strides.begin(), view.strides.end(), 1);
  --view.rank;
  return view;
}

Workload::Workload(const Signature &kernel, std::span<const Binding> bindings,
                   uint32_t world)
    : binder(kernel), world(world) {
  if (kernel.find(kWorld) >= 0)
    values.push_back({kWorld, int64_t{countRanks()}});
  for (const Binding &binding : bindings) {
    int parameter = kernel.find(binding.name);
    if (!given.insert(binding.name).second && !lists.contains(parameter))
      throw ArgumentError("'" + binding.name.str() + "' is given twice",
                          parameter);
    add(binding);
  }
  resolveAliases();
}

bool Workload::useMulticast() {
  isMulticast =
      world > 1 && getKernel().find(kMulticast) >= 0 && !isGiven(kMulticast);
  return isMulticast;
}

void Workload::fail(int parameter, const std::string &why) const {
  throw ArgumentError("cannot pass that as '" +
                          getKernel().parameters[parameter].name + "': " + why,
                      parameter);
}

void Workload::add(const Binding &binding) {
  int parameter = getKernel().find(binding.name);
  ArgumentValue value = parseValue(binding.value);
  if (parameter >= 0 &&
      getKernel().parameters[parameter].kind == Parameter::Kind::Type)
    if (std::optional<ElementType> meant =
            frontend::findForeignType(binding.value);
        meant && std::holds_alternative<std::string_view>(value))
      fail(parameter,
           "the type is spelled " + std::string(getInfo(*meant).name));
  if (parameter < 0 || !getKernel().parameters[parameter].isTensor() ||
      !std::holds_alternative<std::string_view>(value)) {
    values.push_back({binding.name, value});
    return;
  }
  bool isList = getKernel().parameters[parameter].isList;
  if (isList)
    lists.insert(parameter);
  if (isList && binding.value == "[]")
    return;
  TensorSource source;
  try {
    source = parseTensorSource(binding.value);
  } catch (const Error &error) {
    fail(parameter, error.what());
  }
  if (source.isAlias && isList)
    fail(parameter, "a member of a list has memory of its own");
  if (source.isAlias)
    aliases.push_back({parameter, source});
  else if (source.described)
    place(parameter,
          described.emplace(parameter, reserve(*source.described))->second,
          source.views);
  else
    place(parameter, load(source), source.views);
}

void Workload::place(int parameter, Tensor tensor, llvm::StringRef views) {
  try {
    tensor.view = applyViews(tensor.view, views);
  } catch (const Error &error) {
    fail(parameter, error.what());
  }
  if (world && (tensor.view.rank == 0 || tensor.view.shape[0] != world))
    fail(parameter, "with --world " + std::to_string(world) +
                        " its first dimension is the rank, but it is " +
                        formatType(tensor.view));
  tensors.emplace(parameter, tensor);
}

std::string Workload::getName(int parameter, const Tensor &tensor) const {
  const Parameter &declared = getKernel().parameters[parameter];
  if (!declared.isList)
    return declared.name;
  size_t position = 0;
  for (auto member = tensors.lower_bound(parameter); &member->second != &tensor;
       ++member)
    ++position;
  return declared.name + "[" + std::to_string(position) + "]";
}

Tensor Workload::reserve(TensorView dense) {
  if (world && dense.rank > 0) {
    constexpr int64_t kAlignment = 256;
    TensorView copy = takeRank(dense, 0);
    int64_t bytes = std::max<int64_t>(copy.makeRowMajor().value_or(0), 1);
    dense = addRankAxis(copy, dense.shape[0]);
    dense.strides[0] = static_cast<int64_t>(llvm::alignTo(bytes, kAlignment)) /
                       dense.getElementBytes();
  }
  blocks.emplace_back(0);
  Tensor tensor{blocks.size() - 1, dense};
  tensor.view.address = Block::kGuardBytes;
  return tensor;
}

Tensor Workload::allocate(const Tensor &reserved) {
  blocks[reserved.block] = Block(
      getFootprint(reserved.at(-Block::kGuardBytes)).value_or(Footprint{}).end);
  blocks[reserved.block].fillGuards(kInputGuard);
  return reserved;
}

void Workload::fillRandomly(int parameter, const Tensor &tensor,
                            uint64_t seed) const {
  const Parameter &declared = getKernel().parameters[parameter];
  // Flags must start at zero.
  bool isFlags = declared.isPeers && tensor.view.type == ElementType::U32;
  if (declared.kind != Parameter::Kind::Out && !isFlags)
    fillRandom(tensor.at(blocks[tensor.block].getAddress()),
               seed ^ (llvm::xxh3_64bits(declared.name) +
                       (declared.isList ? tensor.block : 0)));
}

Tensor Workload::load(const TensorSource &source) {
  std::string path = source.origin.str();
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(path);
  NpyArray array;
  try {
    array = parseNpy(file->getBuffer(), source.type);
  } catch (const Error &error) {
    throw Error("error: cannot read '" + path + "': " + error.what());
  }
  TensorView dense = array.view;
  dense.type = source.type.value_or(dense.type);
  Tensor tensor = allocate(reserve(dense));

  int64_t size = dense.getElementBytes();
  array.view.address = std::bit_cast<uint64_t>(array.data.data());
  std::string elements = gatherElements(array.view, dense.type);
  auto from = std::bit_cast<uint64_t>(elements.data());
  forEachElement(tensor.at(blocks.back().getAddress()), [&](uint64_t to) {
    storeElement(to, size, loadElement(from, size));
    from += size;
  });
  return tensor;
}

void Workload::resolveAliases() {
  for (size_t i = 0; i < aliases.size();) {
    Alias alias = aliases[i++];
    int origin = getKernel().find(alias.source.origin);
    if (origin < 0 || !getKernel().parameters[origin].isTensor() ||
        getKernel().parameters[origin].isList)
      fail(alias.parameter, "'" + getKernel().name + "' has no tensor '" +
                                alias.source.origin.str() + "'");
    if (auto found = tensors.find(origin); found != tensors.end()) {
      place(alias.parameter, found->second, alias.source.views);
      aliases.erase(aliases.begin() + static_cast<int>(i) - 1);
      i = 0;
    }
  }
}

void Workload::make(int parameter, TensorView copy, uint64_t seed) {
  const Parameter &declared = getKernel().parameters[parameter];
  if (declared.isPeers)
    copy = takeRank(copy, 0);
  Tensor tensor = allocate(reserve(world ? addRankAxis(copy, world) : copy));
  fillRandomly(parameter, tensor, seed);
  // Unless another tensor shares it, an output starts as a library call's
  // does, so that a check would see any of it that is left that way.
  if (declared.kind == Parameter::Kind::Out && aliases.empty()) {
    std::ranges::fill(blocks[tensor.block].getBytes(), kInputGuard);
    tensor.view.isFresh = true;
  }
  place(parameter, tensor, "");
}

void Workload::fill(uint64_t seed) {
  for (const auto &[parameter, tensor] : described)
    fillRandomly(parameter, allocate(tensor), seed);
  for (auto [index, parameter] : llvm::enumerate(getKernel().parameters)) {
    int i = static_cast<int>(index);
    Call call = bind(blocks);
    if (!parameter.isTensor() || call.isBound(i) ||
        llvm::is_contained(
            llvm::map_range(aliases,
                            [](auto &alias) { return alias.parameter; }),
            i))
      continue;
    for (const TensorView &copy : call.describeAll(i))
      make(i, copy, seed);
    if (parameter.isList)
      lists.insert(i);
    resolveAliases();
  }
  if (!aliases.empty())
    fail(aliases.front().parameter, "'" + aliases.front().source.origin.str() +
                                        "' has no memory of its own");
  for (const auto &[parameter, tensor] : tensors)
    if (getKernel().parameters[parameter].isWritable())
      blocks[tensor.block].fillGuards(kOutputGuard);
}

TensorView Workload::getShare(int parameter, TensorView whole,
                              uint32_t rank) const {
  if (getKernel().parameters[parameter].isPeers)
    return world ? whole : addRankAxis(whole, 1);
  return world ? takeRank(whole, rank) : whole;
}

Call Workload::bind(std::span<const uint64_t> addresses, uint32_t rank) const {
  std::vector<NamedValue> arguments = values;
  if (getKernel().find(kRank) >= 0)
    arguments.push_back({kRank, int64_t{rank}});
  std::map<int, std::vector<TensorView>> members;
  for (const auto &[parameter, tensor] : tensors) {
    TensorView share =
        getShare(parameter, tensor.at(addresses[tensor.block]), rank);
    if (lists.contains(parameter))
      members[parameter].push_back(share);
    else
      arguments.push_back({getKernel().parameters[parameter].name, share});
  }
  for (int list : lists)
    arguments.push_back(
        {getKernel().parameters[list].name, TensorList(members[list])});
  if (isMulticast) {
    arguments.push_back({kMulticast, true});
    const std::vector<Parameter> &parameters = getKernel().parameters;
    for (auto [index, parameter] : llvm::enumerate(parameters)) {
      if (!parameter.isPeers)
        continue;
      // One that has no memory, since it is only compiled, needs an address
      // too.
      auto tensor = tensors.find(static_cast<int>(index));
      uint64_t address =
          tensor == tensors.end()
              ? 0
              : tensor->second.at(addresses[tensor->second.block]).address;
      arguments.push_back(
          {parameters[getKernel().find(getMulticastName(parameter.name))].name,
           address + sim::kMulticastOffset});
    }
  }
  Call call;
  call.bind(binder, arguments);
  return call;
}

Call Workload::bind(const std::vector<Block> &copies, uint32_t rank) const {
  return bind(
      llvm::map_to_vector(
          copies, [](const Block &block) { return block.getAddress(); }),
      rank);
}

Call Workload::bindForCompiling(std::span<const int> present) const {
  // Some blocks have no memory, so all stand far apart in make-believe.
  Call call =
      bind(llvm::map_to_vector(llvm::seq(blocks.size()), [](size_t block) {
        return uint64_t{block + 1} << 45;
      }));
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
