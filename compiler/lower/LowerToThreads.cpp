#include "compiler/lower/LowerToThreads.h"

#include "compiler/analysis/ItemOrder.h"
#include "compiler/lower/AllRanks.h"
#include "compiler/lower/Lowering.h"
#include "dialects/tile/UserError.h"
#include "runtime/kernel/RankArguments.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;
using namespace tilec::lower;

namespace tilec {

/// The kernel's name as far as assemblers allow it, and the program's number.
static std::string getFunctionName(ProgramOp program, size_t number) {
  std::string name = program->getParentOfType<func::FuncOp>().getName().str();
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  return name + "_" + std::to_string(number);
}

/// The parameters that carry a host value, as `tilegpu.launch` describes them.
static SmallVector<Type> getParameterTypes(Type type) {
  Builder b(type.getContext());
  if (isa<TensorMapType>(type))
    return {b.getType<LLVM::LLVMPointerType>()};
  if (auto memory = dyn_cast<tile::MemoryType>(type))
    return SmallVector<Type>(
        memory.getRank() + (memory.getUnitDim() < 0 ? 1 : 0), b.getI64Type());
  return {b.getIntegerType(8 * tile::getElementBytes(type))};
}

static Fragment receive(ThreadBuilder &b, Type type, ValueRange parameters) {
  Fragment fragment(parameters);
  if (auto memory = dyn_cast<tile::MemoryType>(type);
      memory && memory.getUnitDim() >= 0)
    fragment.insert(fragment.begin() + 1 + memory.getUnitDim(), b.i64(1));
  return type.isIntOrFloat() ? b.unpack(parameters, getRegisterType(type), 1)
                             : fragment;
}

/// Adds the kernel's arguments that `program` needs but has as no operand.
static void captureImplied(ProgramOp program, SetVector<Value> &captured) {
  program.walk([&](tile::AccessOpInterface access) {
    if (access.getAllRanks())
      captured.insert(findMulticastArgument(access));
    if (isa<tile::WaitOp>(access))
      for (StringRef name : {kTimeout, kWatch})
        if (Value argument = tile::findArgument(access, name))
          captured.insert(argument);
  });
}

/// Whether `op` may change a flag.
static bool maySignal(Operation *op) {
  return isa<tile::AtomicOp>(op) ||
         (isa<tile::StoreOp, BulkStoreOp>(op) &&
          getElementTypeOrSelf(op->getOperand(0)).isInteger(32));
}

static uint64_t countParameterBytes(ArrayRef<Value> arguments) {
  uint64_t bytes = 0;
  for (Value argument : arguments) {
    for (Type type : getParameterTypes(argument.getType())) {
      uint64_t size =
          type.isInteger() ? type.getIntOrFloatBitWidth() / 8 : kTensorMapBytes;
      bytes = llvm::alignTo(bytes, std::min(size, kTensorMapAlignment)) + size;
    }
  }
  return bytes;
}

/// The values of host code that `program` uses.
static SetVector<Value> listCaptured(ProgramOp program) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(program.getRegion(), captured);
  if (program.getSpill())
    captured.insert(program.getSpill());
  captureImplied(program, captured);
  return captured;
}

/// Starts a function that takes `arguments`, and leaves `b` in its body.
static LLVM::LLVMFuncOp beginFunction(ThreadBuilder &b, ModuleOp device,
                                      StringRef name,
                                      ArrayRef<Value> arguments) {
  SmallVector<Type> types;
  for (Value argument : arguments)
    types.append(getParameterTypes(argument.getType()));
  b.setInsertionPointToEnd(device.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, name,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), types));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  ValueRange parameters = function.getArguments();
  for (Value argument : arguments) {
    size_t count = getParameterTypes(argument.getType()).size();
    b.set(argument,
          receive(b, argument.getType(), parameters.take_front(count)));
    parameters = parameters.drop_front(count);
  }
  return function;
}

static LogicalResult lowerProgram(ProgramOp program, const Backend &backend,
                                  ModuleOp device, StringRef name) {
  auto kernel = program->getParentOfType<func::FuncOp>();
  if (!backend.getLimits().reachesPeers &&
      llvm::any_of(kernel.getArguments(), tile::isPeers))
    return tile::emitUserError(kernel.getLoc())
           << "'" << kernel.getName() << "' is a kernel for several GPUs, and "
           << backend.getName() << " runs only those for one";
  ThreadBuilder b(program);
  std::unique_ptr<Emitter> gpu = backend.createEmitter(b);
  SmallVector<Value> arguments, constants;
  for (Value value : listCaptured(program))
    (value.getDefiningOp<arith::ConstantOp>() ? constants : arguments)
        .push_back(value);
  uint64_t bytes = countParameterBytes(arguments);
  if (bytes > gpu->getMaxParameterBytes())
    return tile::emitUserError(program.getLoc())
           << "this grid takes " << bytes
           << " bytes of scalars and tensors from host code, and a GPU takes "
           << gpu->getMaxParameterBytes()
           << "; pass the numbers in a tensor, or split the grid";

  GridPlanAttr plan = program.getPlan();
  int64_t threads = (plan.getWarps() + plan.getRoles().getHelperWarps()) *
                    b.lanes / plan.getItemCtas();
  gpu->declareKernel(beginFunction(b, device, name, arguments), threads, bytes);
  Lowering lowering(*gpu);
  for (Value constant : constants)
    lowering.lowerOp(*constant.getDefiningOp());
  LogicalResult result = lowering.lowerProgram();

  bool isCooperative = anyWithin(program, llvm::IsaPred<tile::WaitOp>) &&
                       anyWithin(program, maySignal);
  OpBuilder host(program);
  LaunchOp::create(host, program.getLoc(), name, program.getClusters(),
                   arguments, threads, plan.getCluster() * plan.getItemCtas(),
                   program.getSharedBytes(), plan.getPersistent(),
                   backend.getLimits().overlapsLaunches, isCooperative,
                   plan.getStealing());
  program.erase();
  return result;
}

namespace {
class LowerToThreads
    : public PassWrapper<LowerToThreads, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToThreads)

  explicit LowerToThreads(ArrayRef<const Backend *> backends)
      : backends(backends) {}

  StringRef getName() const override { return "LowerToThreads"; }
  StringRef getArgument() const override { return "tilegpu-lower-to-threads"; }
  StringRef getDescription() const override {
    return "Turns each program into a launch of what one of its threads does";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect>();
    for (const Backend *backend : backends)
      backend->addDeviceDialects(registry);
  }

  void runOnOperation() override {
    SmallVector<ProgramOp> programs;
    getOperation().walk(
        [&](ProgramOp program) { programs.push_back(program); });
    auto b = OpBuilder::atBlockEnd(getOperation().getBody());
    auto device =
        ModuleOp::create(b, getOperation().getLoc(), kDeviceModuleName);
    for (auto [number, program] : llvm::enumerate(programs)) {
      const auto *backend = llvm::find(backends, &getTarget(program.getPlan()));
      if (backend == backends.end())
        llvm::report_fatal_error("a program's target has no back end");
      if (failed(lowerProgram(program, **backend, device,
                              getFunctionName(program, number))))
        return signalPassFailure();
    }
  }

private:
  SmallVector<const Backend *> backends;
};
} // namespace

std::unique_ptr<Pass> createLowerToThreads(ArrayRef<const Backend *> backends) {
  return std::make_unique<LowerToThreads>(backends);
}

} // namespace tilec
