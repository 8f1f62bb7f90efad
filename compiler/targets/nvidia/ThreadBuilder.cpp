#include "compiler/targets/nvidia/ThreadBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

Type getRegisterType(Type type) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getTile();
  type = getElementTypeOrSelf(type);
  return type.isFloat(8) ? IntegerType::get(type.getContext(), 8) : type;
}

static StringRef getConstraint(Type type) {
  if (type.isFloat())
    return type.isF32() ? "f" : "d";
  if (type.isInteger(1))
    return "b";
  if (type.isInteger(16))
    return "h";
  return type.isInteger(32) ? "r" : "l";
}

Fragment ThreadBuilder::emitAsm(std::string text, TypeRange outputs,
                                ValueRange inputs, ValueRange initial,
                                Value predicate, bool hasEffects) {
  Fragment operands(inputs);
  if (predicate && !matchPattern(predicate, m_One())) {
    text = formatv("@${0} {1}", outputs.size() + inputs.size(), text);
    operands.push_back(predicate);
  }
  SmallVector<std::string> constraints;
  for (Type type : outputs)
    constraints.push_back(("=" + getConstraint(type)).str());
  for (Value operand : operands)
    constraints.push_back(getConstraint(operand.getType()).str());
  for (auto [index, value] : llvm::enumerate(initial)) {
    constraints.push_back(std::to_string(index));
    operands.push_back(value);
  }
  if (hasEffects)
    constraints.emplace_back("~{memory}");

  Type type = outputs.empty() ? Type() : outputs.front();
  if (outputs.size() > 1)
    type = LLVM::LLVMStructType::getLiteral(getContext(),
                                            llvm::to_vector(outputs));
  auto op = LLVM::InlineAsmOp::create(
      *this, type, operands, text, llvm::join(constraints, ","), hasEffects,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      LLVM::AsmDialectAttr(), ArrayAttr());
  if (outputs.size() <= 1)
    return op->getResults();
  return llvm::map_to_vector(
      llvm::seq<int64_t>(outputs.size()), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(*this, op.getRes(), index);
      });
}

Fragment ThreadBuilder::ptx(const Twine &text, ValueRange inputs,
                            TypeRange outputs, Value predicate) {
  return emitAsm(text.str(), outputs, inputs, {}, predicate,
                 /*hasEffects=*/true);
}

Fragment ThreadBuilder::updatePtx(const Twine &text, ValueRange initial,
                                  ValueRange inputs, Value predicate) {
  return emitAsm(text.str(), initial.getTypes(), inputs, initial, predicate,
                 /*hasEffects=*/true);
}

Value ThreadBuilder::purePtx(const Twine &text, Type output,
                             ValueRange inputs) {
  return emitAsm(text.str(), output, inputs, {}, {}, /*hasEffects=*/false)
      .front();
}

std::string ThreadBuilder::listOperands(size_t first, size_t count) {
  auto names =
      llvm::map_range(llvm::seq(first, first + count),
                      [](size_t index) { return "$" + std::to_string(index); });
  return "{" + llvm::join(llvm::to_vector(names), ", ") + "}";
}

Value ThreadBuilder::callIntrinsic(StringRef name, Type result,
                                   ValueRange arguments) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                       arguments)
      .getResult(0);
}

static LLVM::LLVMFuncOp getFunction(OpBuilder &b) {
  return b.getInsertionBlock()
      ->getParent()
      ->getParentOfType<LLVM::LLVMFuncOp>();
}

void ThreadBuilder::requirePtx(int version) {
  auto module = getFunction(*this)->getParentOfType<ModuleOp>();
  auto asked = module->getAttrOfType<IntegerAttr>(kPtxVersionAttr);
  if (version > (asked ? asked.getInt() : target.leastPtxVersion))
    module->setAttr(kPtxVersionAttr, getI64IntegerAttr(version));
}

Value ThreadBuilder::callExternal(StringRef name, Type result,
                                  ValueRange arguments) {
  auto module = getFunction(*this)->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    auto b = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        b, getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(*this, callee, arguments).getResult();
}

void ThreadBuilder::ifThen(Value condition, function_ref<void()> then) {
  if (matchPattern(condition, m_One()))
    return then();
  InsertionGuard guard(*this);
  setInsertionPointToStart(scf::IfOp::create(*this, condition).thenBlock());
  then();
}

Fragment ThreadBuilder::ifThenElse(Value condition,
                                   function_ref<Fragment()> then,
                                   function_ref<Fragment()> otherwise) {
  if (matchPattern(condition, m_Constant()))
    return matchPattern(condition, m_One()) ? then() : otherwise();
  // The results' types are known only once a side has been built.
  auto draft =
      scf::IfOp::create(*this, TypeRange(), condition, /*addThenBlock=*/true,
                        /*addElseBlock=*/true);
  setInsertionPointToStart(draft.thenBlock());
  scf::YieldOp::create(*this, then());
  setInsertionPointToStart(draft.elseBlock());
  auto yield = scf::YieldOp::create(*this, otherwise());
  setInsertionPointAfter(draft);
  auto branch =
      scf::IfOp::create(*this, yield.getOperandTypes(), condition,
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  branch.getThenRegion().takeBody(draft.getThenRegion());
  branch.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  return branch.getResults();
}

Value ThreadBuilder::createVariable(Type type) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&getFunction(*this).front());
  return LLVM::AllocaOp::create(*this, getType<LLVM::LLVMPointerType>(), type,
                                i32(1));
}

Value ThreadBuilder::bitcast(Value value, Type type) {
  return value.getType() == type ? value
                                 : LLVM::BitcastOp::create(*this, type, value);
}

Fragment ThreadBuilder::pack(ValueRange elements) {
  Fragment members(elements), words;
  if (members.front().getType().isInteger(1))
    for (Value &member : members)
      member = resize(member, 8);
  Type type = members.front().getType();
  size_t bits = type.getIntOrFloatBitWidth();
  size_t perWord = std::clamp<size_t>(32 / bits, 1, members.size());
  for (size_t first = 0; first < members.size(); first += perWord) {
    Value word = members[first];
    if (perWord > 1) {
      word = LLVM::PoisonOp::create(*this, VectorType::get(perWord, type));
      for (size_t i = 0; i < perWord; ++i)
        word = LLVM::InsertElementOp::create(*this, word, members[first + i],
                                             i32(i));
    }
    word = bitcast(word, getIntegerType(perWord * bits));
    words.push_back(resize(word, std::max<size_t>(perWord * bits, 16)));
  }
  return words;
}

Fragment ThreadBuilder::unpack(ValueRange words, Type element, int64_t count) {
  Type type = element.isInteger(1) ? getI8Type() : element;
  int64_t perWord = count / std::ssize(words);
  Fragment elements;
  for (Value word : words) {
    word = resize(word, perWord * type.getIntOrFloatBitWidth());
    word = bitcast(word, perWord == 1 ? type : VectorType::get(perWord, type));
    for (int64_t i = 0; i < perWord; ++i) {
      Value member = perWord == 1
                         ? word
                         : LLVM::ExtractElementOp::create(*this, word, i32(i));
      elements.push_back(type == element ? member : ne(member, 0));
    }
  }
  return elements;
}

static bool isShared(Address address) {
  return address.base.getType().isInteger(32);
}

/// Such as `.v4.b32`.
static std::string describeWords(int64_t bytes, int64_t words) {
  return formatv("{0}.b{1}", words > 1 ? ".v" + std::to_string(words) : "",
                 8 * bytes / words);
}

Fragment ThreadBuilder::load(Address address, Type element, int64_t count,
                             Value predicate) {
  int64_t elementBytes = tile::getElementBytes(element),
          bytes = count * elementBytes;
  int64_t wordBytes =
      std::clamp<int64_t>(bytes, 2, std::max<int64_t>(elementBytes, 4));
  int64_t words = llvm::divideCeilSigned(bytes, wordBytes);
  Type word = getIntegerType(8 * wordBytes);
  std::string text = formatv(
      "ld.{0}{1} {2}, [${3}+{4}];", isShared(address) ? "shared" : "global",
      describeWords(bytes, words), words > 1 ? listOperands(0, words) : "$0",
      words, address.offset);
  bool always = !predicate || matchPattern(predicate, m_One());
  return unpack(always ? ptx(text, address.base, SmallVector<Type>(words, word))
                       : updatePtx(text, Fragment(words, zero(word)),
                                   address.base, predicate),
                element, count);
}

void ThreadBuilder::store(Address address, ValueRange elements, Value predicate,
                          Value barrier) {
  Fragment packed = pack(elements);
  int64_t words = std::ssize(packed);
  int64_t bytes =
      std::ssize(elements) * tile::getElementBytes(elements.front().getType());
  auto emit = [&](StringRef form, ValueRange addresses) {
    ptx(formatv("st.{0}{1} [${2}+{3}], {4}{5};", form,
                describeWords(bytes, words), words, address.offset,
                words > 1 ? listOperands(0, words) : "$0",
                barrier ? formatv(", [${0}]", words + 1).str() : ""),
        llvm::to_vector(llvm::concat<Value>(packed, addresses)), {}, predicate);
  };
  if (!isShared(address) || ctas == 1)
    return emit(isShared(address) ? "shared" : "global", address.base);
  if (barrier)
    requirePtx(81);
  for (int64_t cta : llvm::seq(ctas)) {
    auto inCta = [&](Value local) {
      return purePtx("mapa.shared::cluster.u32 $0, $1, $2;", getI32Type(),
                     {local, i32(cta)});
    };
    if (barrier)
      emit("async.shared::cluster.mbarrier::complete_tx::bytes",
           {inCta(address.base), inCta(barrier)});
    else
      emit("shared::cluster", inCta(address.base));
  }
}

Value ThreadBuilder::shuffle(Value value, NVVM::ShflKind kind, Value source) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  auto move = [&](Value word) -> Value {
    Value moved =
        NVVM::ShflOp::create(*this, getI32Type(), i32(-1), resize(word, 32),
                             source, i32(kWarpLanes - 1), kind, UnitAttr());
    return resize(moved, bits);
  };
  Value word = bitcast(value, getIntegerType(bits));
  Value moved =
      bits <= 32 ? move(word) : bitOr(move(word), shl(move(shr(word, 32)), 32));
  return bitcast(moved, value.getType());
}

Value ThreadBuilder::elect() {
  return NVVM::ElectSyncOp::create(*this, getI1Type(), Value());
}

void ThreadBuilder::syncWarp() { NVVM::SyncWarpOp::create(*this, i32(-1)); }

void ThreadBuilder::syncRole() {
  if (warps == 1)
    return syncWarp();
  if (ctas > 1) {
    ptx("barrier.cluster.arrive;");
    ptx("barrier.cluster.wait;");
    return;
  }
  // Barrier 0 is for the whole CTA.
  NVVM::BarrierOp::create(*this, Type(), i32(1), i32(warps * kWarpLanes),
                          NVVM::BarrierReductionAttr(), Value());
}

void ThreadBuilder::awaitPhase(Value barrier, Value parity) {
  ptx(formatv("{{ .reg .pred done; again: "
              "mbarrier.{0}.parity.shared.b64 done, [$0], $1; "
              "@!done bra again; }",
              target.capability >= 90 ? "try_wait" : "test_wait"),
      {barrier, parity});
}

void ThreadBuilder::fenceAsyncProxy() { ptx("fence.proxy.async.shared::cta;"); }

Value ThreadBuilder::getDigit(Digit digit) {
  return urem(udiv(digit.unit == Unit::Lane ? lane : warp, digit.stride),
              digit.size);
}

Value ThreadBuilder::getThreadOffset(const Layout &layout, unsigned axis,
                                     std::optional<Unit> unit) {
  Value offset = i32(0);
  for (Digit digit : layout.getDigits(axis)) {
    offset = mul(offset, digit.size);
    if (digit.unit != Unit::Register && digit.unit == unit.value_or(digit.unit))
      offset = add(offset, getDigit(digit));
  }
  return offset;
}

Value ThreadBuilder::isFirstHolder(const Layout &layout, Unit unit) {
  if (layout.count(unit) == (unit == Unit::Lane ? kWarpLanes : warps))
    return boolean(true);
  Value first = i32(0);
  for (const Digits &digits : layout.getAxes())
    for (Digit digit : digits)
      if (digit.unit == unit)
        first = add(first, mul(getDigit(digit), digit.stride));
  return eq(unit == Unit::Lane ? lane : warp, first);
}

Value ThreadBuilder::isFirstHolder(const Layout &layout) {
  return bitAnd(isFirstHolder(layout, Unit::Lane),
                isFirstHolder(layout, Unit::Warp));
}

Fragment ThreadBuilder::areBelow(const Layout &layout, unsigned axis,
                                 Value limit) {
  SmallVector<int64_t> offsets = layout.getRegisterOffsets(axis);
  int64_t lastThreadOffset = layout.getExtent(axis) - 1 - offsets.back();
  std::optional<int64_t> constant = getConstantIntValue(limit);
  Value room = sub(limit, getThreadOffset(layout, axis));
  return llvm::map_to_vector(offsets, [&](int64_t offset) {
    return constant && lastThreadOffset + offset < *constant
               ? boolean(true)
               : sgt(room, offset);
  });
}

} // namespace tilec::nvidia
