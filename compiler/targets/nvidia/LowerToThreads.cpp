#include "compiler/analysis/ItemOrder.h"
#include "compiler/targets/nvidia/AllRanks.h"
#include "compiler/targets/nvidia/Lowering.h"
#include "compiler/targets/nvidia/Passes.h"
#include "dialects/tile/UserError.h"
#include "runtime/kernel/RankArguments.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {
#define GEN_PASS_DEF_LOWERTOTHREADS
#include "compiler/targets/nvidia/Passes.h.inc"

constexpr uint64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;
constexpr uint64_t kMaxParameterBytes = 32764, kMaxParameterBytesInPtx80 = 4096;

/// The kernel's name as far as PTX allows it, and the program's number.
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

static nvidia::Fragment receive(nvidia::Lowering &b, Type type,
                                ValueRange parameters) {
  nvidia::Fragment fragment(parameters);
  if (auto memory = dyn_cast<tile::MemoryType>(type);
      memory && memory.getUnitDim() >= 0)
    fragment.insert(fragment.begin() + 1 + memory.getUnitDim(), b.i64(1));
  if (isa<TensorMapType>(type)) {
    auto function =
        cast<LLVM::LLVMFuncOp>(b.getInsertionBlock()->getParentOp());
    function.setArgAttrs(
        cast<BlockArgument>(parameters.front()).getArgNumber(),
        {b.getNamedAttr("llvm.byval", TypeAttr::get(LLVM::LLVMArrayType::get(
                                          b.getI8Type(), kTensorMapBytes))),
         b.getNamedAttr("llvm.align", b.getI64IntegerAttr(kTensorMapAlignment)),
         b.getNamedAttr("nvvm.grid_constant", b.getUnitAttr())});
  }
  return type.isIntOrFloat()
             ? b.unpack(parameters, nvidia::getRegisterType(type), 1)
             : fragment;
}

/// Adds the kernel's arguments that `program` needs but has as no operand.
static void captureImplied(ProgramOp program, SetVector<Value> &captured) {
  program.walk([&](tile::AccessOpInterface access) {
    if (access.getAllRanks())
      captured.insert(nvidia::findMulticastArgument(access));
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

static LogicalResult lowerProgram(ProgramOp program, ModuleOp device,
                                  StringRef name) {
  GridPlanAttr schedule = program.getPlan();
  const auto &target = static_cast<const nvidia::Gpu &>(getTarget(schedule));
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(program.getRegion(), captured);
  if (program.getSpill())
    captured.insert(program.getSpill());
  captureImplied(program, captured);
  SmallVector<Value> arguments, constants;
  SmallVector<Type> types;
  for (Value value : captured) {
    bool isConstant = value.getDefiningOp<arith::ConstantOp>();
    (isConstant ? constants : arguments).push_back(value);
    if (!isConstant)
      types.append(getParameterTypes(value.getType()));
  }
  uint64_t bytes = countParameterBytes(arguments);
  if (bytes > kMaxParameterBytes)
    return tile::emitUserError(program.getLoc())
           << "this grid takes " << bytes
           << " bytes of scalars and tensors from host code, and a GPU takes "
           << kMaxParameterBytes
           << "; pass the numbers in a tensor, or split the grid";

  bool isCooperative = anyWithin(program, llvm::IsaPred<tile::WaitOp>) &&
                       anyWithin(program, maySignal);

  nvidia::Lowering b(program, target);
  int64_t threads = (schedule.getWarps() + schedule.getProducerWarps()) *
                    nvidia::kWarpLanes / schedule.getItemCtas();
  b.setInsertionPointToEnd(device.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, name,
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), types));
  function->setAttr("nvvm.kernel", b.getUnitAttr());
  function->setAttr("nvvm.reqntid",
                    b.getDenseI32ArrayAttr({static_cast<int32_t>(threads)}));
  // Without this, ptxas does not know the registers at entry.
  if (schedule.getProducerWarps() > 0)
    function->setAttr("nvvm.minctasm", b.getI32IntegerAttr(1));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  if (bytes > kMaxParameterBytesInPtx80)
    b.requirePtx(81);

  ValueRange parameters = function.getArguments();
  for (Value argument : arguments) {
    size_t count = getParameterTypes(argument.getType()).size();
    b.set(argument,
          receive(b, argument.getType(), parameters.take_front(count)));
    parameters = parameters.drop_front(count);
  }
  for (Value constant : constants)
    b.lowerOp(*constant.getDefiningOp());
  LogicalResult result = b.lowerProgram();

  OpBuilder host(program);
  LaunchOp::create(host, program.getLoc(), name, program.getClusters(),
                   arguments, threads,
                   schedule.getCluster() * schedule.getItemCtas(),
                   program.getSharedBytes(), schedule.getPersistent(),
                   target.getLimits().overlapsLaunches, isCooperative);
  program.erase();
  return result;
}

namespace {
struct LowerToThreads : impl::LowerToThreadsBase<LowerToThreads> {
  void runOnOperation() override {
    SmallVector<ProgramOp> programs;
    getOperation().walk(
        [&](ProgramOp program) { programs.push_back(program); });
    auto b = OpBuilder::atBlockEnd(getOperation().getBody());
    auto device =
        ModuleOp::create(b, getOperation().getLoc(), kDeviceModuleName);
    for (auto [number, program] : llvm::enumerate(programs))
      if (failed(
              lowerProgram(program, device, getFunctionName(program, number))))
        return signalPassFailure();
  }
};
} // namespace
} // namespace tilec
