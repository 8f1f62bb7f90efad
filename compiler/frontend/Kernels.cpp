/// Gives the parameters of the kernel that is launched their values.

#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Bindings.h"
#include "dialects/tile/TileOps.h"
#include "runtime/kernel/Extents.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;

namespace tilec::frontend {

using Kind = Parameter::Kind;

static void enterRank(Emitter &e, const Operand &rank, const Operand &world) {
  e.rank = rank;
  e.world = world;
  FailureOr<int64_t> count = expectInteger(e, world, "the count of ranks");
  if (succeeded(count))
    e.create<tile::AssertOp>(
        e.compare(arith::CmpIPredicate::ult, rank.as<Tile>()->value,
                  e.createIndex(std::max<int64_t>(*count, 0))),
        llvm::formatv("'rank()' must be at least 0 and below {}", *count)
            .str());
}

/// Unless `peers` is empty, its multicast address must be aligned as it is.
static void checkMulticast(Emitter &e, const Parameter &peers, const View &view,
                           ArrayRef<View::Dim> dims, Value address) {
  using arith::CmpIPredicate;
  int alignment = cast<tile::MemoryType>(view.memory.getType()).getAlignment();
  Value zero = e.createIndex(0);
  Value low = e.create<arith::AndIOp>(address, e.createIndex(alignment - 1));
  Value isSound =
      e.create<arith::AndIOp>(e.compare(CmpIPredicate::ne, address, zero),
                              e.compare(CmpIPredicate::eq, low, zero));
  for (const View::Dim &dim : dims)
    isSound = e.create<arith::OrIOp>(
        isSound, e.compare(CmpIPredicate::eq, dim.extent, zero));
  e.create<tile::AssertOp>(
      isSound,
      llvm::formatv("with multicast, '{}' must be an address that is aligned "
                    "to {} bytes",
                    getMulticastName(peers.name), alignment)
          .str());
}

static void noteWholeRows(Emitter &e, const View &view) {
  auto type = cast<tile::MemoryType>(view.memory.getType());
  if (!type.getWholeRows())
    return;
  unsigned &zeros = e.extentZeros[view.dims[type.getUnitDim()].extent];
  zeros = std::max(zeros, llvm::Log2_32_Ceil(llvm::divideCeil(
                              type.getAlignment(), getInfo(view.type).bytes)));
}

std::vector<StringRef>
Evaluator::runKernel(const Closure &kernel,
                     const Specialization &specialization, bool isPartial) {
  ArrayRef<Parameter> parameters = kernel.signature->parameters;
  Bindings bindings(e, kernel);
  e.mayOverlap = specialization.mayOverlap;
  for (const Parameter &parameter : parameters) {
    if (auto bound = specialization.constants.find(parameter.name);
        bound != specialization.constants.end())
      bindings.set(parameter, makeObject(bound->second));
    else if (parameter.kind == Kind::Type && !isPartial)
      bindings.setAbsent(parameter, kernel.definition->name);
    else if (parameter.kind == Kind::Const && !isPartial)
      e.error(bindings.getPlace(parameter),
              "'{0}' has no value; pass one, as in '{0}=...'", parameter.name);
  }

  std::vector<StringRef> names;
  SmallVector<std::pair<const Parameter *, View>> tensors;
  for (const Parameter &parameter : parameters) {
    e.site = bindings.getPlace(parameter);
    if (!bindings.has(parameter.name))
      bindings.set(parameter, Object());
    auto present = specialization.tensors.find(parameter.name);
    if (parameter.isTensor() && present == specialization.tensors.end()) {
      bindings.set(parameter, None{});
      continue;
    }
    if (parameter.kind == Kind::Const || parameter.kind == Kind::Type)
      continue;
    if (isPerMember(*kernel.signature, parameter)) {
      bindings.setPerMember(parameter);
      continue;
    }
    FailureOr<ElementType> type = bindings.getElementType(parameter);
    if (failed(type))
      continue;
    Type irType = e.getType(*type);
    if (parameter.isTensor()) {
      const TensorFacts &facts = present->second;
      irType = tile::MemoryType::get(
          irType.getContext(), parameter.shape.size(), irType, facts.unitDim,
          facts.alignment, facts.wholeRows, facts.mappable);
    }
    Value argument =
        e.builder.getInsertionBlock()->addArgument(irType, e.getLocation());
    names.emplace_back(parameter.name);
    if (parameter.isTensor())
      tensors.emplace_back(
          &parameter,
          makeView(argument, *type, parameter.isWritable(), e.site, {}));
    else
      bindings.set(parameter, Tile{argument, *type});
  }
  if (kernel.signature->find(kRank) >= 0) {
    e.site = kernel.definition->name;
    enterRank(e, bindings.get(kRank), bindings.get(kWorld));
  }
  // Extents may read any of the scalars.
  for (auto &[parameter, view] : tensors) {
    e.site = view.name;
    FailureOr<std::vector<View::Dim>> dims = bindings.getDims(*parameter);
    if (failed(dims))
      continue;
    view = makeView(view.memory, view.type, view.isWritable, view.name, *dims);
    if (parameter->isList) {
      bindings.setList(*parameter, view);
      continue;
    }
    view.isPeers = parameter->isPeers;
    bindings.set(*parameter, view);
    noteWholeRows(e, view);
    if (parameter->isPeers && hasMulticast(specialization))
      checkMulticast(
          e, *parameter, view, *dims,
          bindings.get(getMulticastName(parameter->name)).as<Tile>()->value);
  }
  e.site = kernel.definition->name;
  inlineBody(kernel, bindings.makeFrame());
  return names;
}

} // namespace tilec::frontend
