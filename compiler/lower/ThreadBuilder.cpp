#include "compiler/lower/ThreadBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

Type getRegisterType(Type type) {
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getTile();
  type = getElementTypeOrSelf(type);
  return type.isFloat(8) ? IntegerType::get(type.getContext(), 8) : type;
}

SmallVector<SmallVector<int64_t>> listRuns(const Layout &layout, unsigned axis,
                                           int64_t width) {
  if (layout.getRank() == 0)
    return {{0}};
  Position shape = layout.getFragmentShape();
  int64_t stride = llvm::product_of(ArrayRef(shape).drop_front(axis + 1));
  SmallVector<SmallVector<int64_t>> runs;
  for (int64_t first : llvm::seq(layout.count(Unit::Register)))
    if (first / stride % width == 0)
      runs.push_back(llvm::map_to_vector(
          llvm::seq(width), [&](int64_t i) { return first + (i * stride); }));
  return runs;
}

static int64_t countElements(Type type) {
  return getLayout(type).count(Unit::Register);
}

/// How many of a tile's elements share a word to cross a loop's edge or a
/// branch. Apart, each would take a register.
static int64_t countPerWord(Type type) {
  int64_t bits = getRegisterType(type).getIntOrFloatBitWidth();
  return (bits == 8 || bits == 16) && countElements(type) * bits % 32 == 0
             ? 32 / bits
             : 1;
}

int64_t ThreadBuilder::countPerVector(Type type) const {
  Layout layout = getLayout(type);
  int64_t bits = getRegisterType(type).getIntOrFloatBitWidth();
  return carriesVectors && bits >= 8 && bits <= 32 && layout.getRank() > 0 &&
                 layout.getVectorWidth(layout.getRank() - 1) * bits % 128 == 0
             ? 4
             : 1;
}

Fragment ThreadBuilder::getAll(ValueRange values) {
  Fragment all;
  for (Value value : values) {
    Fragment words =
        countPerWord(value.getType()) > 1 ? pack(get(value)) : get(value);
    size_t count = countPerVector(value.getType());
    for (size_t first = 0; first < words.size(); first += count)
      all.push_back(join(ArrayRef(words).slice(first, count)));
  }
  return all;
}

void ThreadBuilder::setAll(ValueRange values, ValueRange registers) {
  for (Value value : values) {
    Type type = value.getType();
    int64_t count = countElements(type), words = count / countPerWord(type),
            taken = words / countPerVector(type);
    Fragment own;
    for (Value joined : registers.take_front(taken))
      own.append(split(joined));
    set(value, words < count ? unpack(own, getRegisterType(type), count) : own);
    registers = registers.drop_front(taken);
  }
}

SmallVector<Type> ThreadBuilder::getAllTypes(TypeRange types) {
  SmallVector<Type> registers;
  for (Type type : types) {
    Type word = countPerWord(type) > 1 ? getI32Type() : getRegisterType(type);
    int64_t count = countPerVector(type);
    registers.append(countElements(type) / countPerWord(type) / count,
                     count > 1 ? VectorType::get(count, word) : word);
  }
  return registers;
}

Value ThreadBuilder::getOwnedAddress(Operation *op) {
  PlaceAttr place = getPlace(op);
  return add(place.getSpilled() ? spillBase : sharedBase, place.getOffset());
}

static LLVM::LLVMFuncOp getFunction(OpBuilder &b) {
  return b.getInsertionBlock()
      ->getParent()
      ->getParentOfType<LLVM::LLVMFuncOp>();
}

ModuleOp ThreadBuilder::getModule() {
  return getFunction(*this)->getParentOfType<ModuleOp>();
}

Value ThreadBuilder::createVariable(Type type) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&getFunction(*this).front());
  return LLVM::AllocaOp::create(
      *this, getType<LLVM::LLVMPointerType>(variableSpace), type, i32(1));
}

LLVM::GlobalOp ThreadBuilder::createData(StringRef kind, StringRef bytes,
                                         uint64_t alignment, unsigned space) {
  ModuleOp device = getModule();
  auto top = OpBuilder::atBlockBegin(device.getBody());
  return LLVM::GlobalOp::create(
      top, getUnknownLoc(), LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Internal,
      (kind + "$" + Twine(device.getBody()->getOperations().size())).str(),
      getStringAttr(bytes), alignment, space);
}

Value ThreadBuilder::createString(StringRef text) {
  return createOrFold<LLVM::AddrSpaceCastOp>(
      getType<LLVM::LLVMPointerType>(),
      LLVM::AddressOfOp::create(
          *this,
          createData("text", text.str() + '\0', /*alignment=*/0, stringSpace)));
}

Value ThreadBuilder::callIntrinsic(StringRef name, Type result,
                                   ValueRange arguments) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                       arguments)
      .getResult(0);
}

Value ThreadBuilder::callExternal(StringRef name, Type result,
                                  ValueRange arguments) {
  ModuleOp module = getModule();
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

Value ThreadBuilder::join(ValueRange words) {
  if (words.size() == 1)
    return words.front();
  Value joined = LLVM::PoisonOp::create(
      *this, VectorType::get(std::ssize(words), words.front().getType()));
  for (auto [index, word] : llvm::enumerate(words))
    joined = LLVM::InsertElementOp::create(*this, joined, word, i32(index));
  return joined;
}

Fragment ThreadBuilder::split(Value joined) {
  auto type = dyn_cast<VectorType>(joined.getType());
  if (!type)
    return {joined};
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t index) -> Value {
        return LLVM::ExtractElementOp::create(*this, joined, i32(index));
      });
}

Fragment ThreadBuilder::selectEach(ValueRange conditions, ValueRange first,
                                   ValueRange second) {
  Type element = first.front().getType();
  size_t perWord = 4 / tile::getElementBytes(element);
  bool areWords = perWord > 1 && first.size() % perWord == 0 &&
                  llvm::all_of(llvm::seq(first.size()), [&](size_t i) {
                    return conditions[i] == conditions[i - (i % perWord)];
                  });
  Fragment chosen = areWords ? pack(second) : Fragment(second),
           others = areWords ? pack(first) : Fragment(first);
  for (auto [i, value] : llvm::enumerate(chosen))
    value = select(conditions[areWords ? i * perWord : i], others[i], value);
  return areWords ? unpack(chosen, element, std::ssize(first)) : chosen;
}

void Address::advance(TileBuilder &b, Value bytes) {
  std::optional<int64_t> constant = getConstantIntValue(bytes);
  if (constant && llvm::isInt<24>(*constant))
    offset += *constant;
  else
    base = b.add(base, bytes);
}

int64_t Swizzle::getPeriod() const {
  return llvm::NextPowerOf2(*llvm::max_element(masks) | halvesMask);
}

int64_t Swizzle::getFlips(int64_t row) const {
  auto flip = [&](int64_t mask, int64_t bytes) {
    return llvm::popcount<uint64_t>(row & mask) % 2 * bytes;
  };
  int64_t flips = flip(halvesMask, 8);
  for (auto [bit, mask] : llvm::enumerate(masks))
    flips |= flip(mask, 16 << bit);
  return flips;
}

Value Swizzle::getFlips(TileBuilder &b, Value row) const {
  Value flips = b.i32(0);
  for (int64_t bit = 1; bit < getPeriod(); bit *= 2)
    flips =
        b.bitXor(flips, b.mul(b.udiv(b.bitAnd(row, bit), bit), getFlips(bit)));
  return flips;
}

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
  if (layout.count(unit) == (unit == Unit::Lane ? lanes : warps))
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

Value ThreadBuilder::allHold(ArrayRef<Fragment> predicates, int64_t index) {
  Value all;
  for (const Fragment &along : llvm::reverse(predicates)) {
    Value one = along[index % along.size()];
    all = all ? bitAnd(all, one) : one;
    index /= std::ssize(along);
  }
  return all ? all : boolean(true);
}

} // namespace tilec::lower
