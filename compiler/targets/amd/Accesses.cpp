// One thread's loads and stores.

#include "compiler/analysis/Accesses.h"
#include "compiler/lower/SharedTile.h"
#include "compiler/targets/amd/RocdlEmitter.h"
#include "compiler/targets/amd/WholeTile.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

/// The type in which one access moves `count` elements: the words of `pack`.
static Type getAccessType(ThreadBuilder &b, Type element, int64_t count) {
  int64_t elementBytes = tile::getElementBytes(element),
          bytes = count * elementBytes,
          wordBytes = std::min(bytes, std::max<int64_t>(elementBytes, 4));
  Type word = b.getIntegerType(8 * wordBytes);
  return bytes == wordBytes ? word : VectorType::get(bytes / wordBytes, word);
}

Value RocdlEmitter::getPointer(Address address) {
  auto type = b.getType<LLVM::LLVMPointerType>(
      address.isShared() ? kLdsSpace : kGlobalSpace);
  return LLVM::GEPOp::create(
      b, type, b.getI8Type(), LLVM::IntToPtrOp::create(b, type, address.base),
      ValueRange{b.constant(address.base.getType(), address.offset)});
}

Value RocdlEmitter::getZeros() {
  if (!zeros)
    zeros = b.createData("zeros", std::string(kChunkBytes, 0), kChunkBytes,
                         kGlobalSpace);
  return LLVM::PtrToIntOp::create(b, b.getI64Type(),
                                  LLVM::AddressOfOp::create(b, zeros));
}

void RocdlEmitter::tellApart(Operation *op, bool isCopy) {
  if (cursors.empty())
    return;
  auto domain =
      b.getAttr<LLVM::AliasScopeDomainAttr>(b.getStringAttr("lds"), nullptr);
  auto getScope = [&](bool ofCopies) {
    return b.getArrayAttr(b.getAttr<LLVM::AliasScopeAttr>(
        b.getStringAttr(ofCopies ? "copies" : "others"), domain, nullptr));
  };
  auto access = cast<LLVM::AliasAnalysisOpInterface>(op);
  access.setAliasScopes(getScope(isCopy));
  access.setNoAliasScopes(getScope(!isCopy));
}

Fragment RocdlEmitter::load(Address address, Type element, int64_t count,
                            Value predicate, Value other) {
  Type type = getAccessType(b, element, count);
  auto read = [&] {
    auto load = LLVM::LoadOp::create(b, type, getPointer(address),
                                     count * tile::getElementBytes(element));
    if (address.isShared())
      tellApart(load, /*isCopy=*/false);
    return Fragment{load};
  };
  bool always = !predicate || matchPattern(predicate, m_One());
  // That takes no branch, so loads stay in one block and overlap.
  if (!always && !address.isShared())
    address = {
        b.select(predicate, b.add(address.base, address.offset), getZeros())};
  Fragment loaded = always || !address.isShared()
                        ? read()
                        : b.ifThenElse(predicate, read, [&] {
                            return Fragment{LLVM::ZeroOp::create(b, type)};
                          });
  Fragment elements = b.unpack(b.split(loaded.front()), element, count);
  if (other && !always)
    for (Value &each : elements)
      each = b.select(predicate, each, other);
  return elements;
}

void RocdlEmitter::store(Address address, ValueRange elements, Value predicate,
                         Value) {
  int64_t bytes =
      std::ssize(elements) * tile::getElementBytes(elements.front().getType());
  Value joined = b.join(b.pack(elements));
  b.ifThen(predicate ? predicate : b.boolean(true), [&] {
    auto store =
        LLVM::StoreOp::create(b, bytes == 1 ? b.resize(joined, 8) : joined,
                              getPointer(address), bytes);
    if (address.isShared())
      tellApart(store, /*isCopy=*/false);
  });
}

/// Two forms of a load are worth their code only in a loop of dots.
Fragment RocdlEmitter::loadTile(tile::LoadOp op,
                                function_ref<Fragment()> loadAny) {
  // A loop's first tiles must be asked for in the order of its later ones, or
  // each iteration waits for all.
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<scf::ForOp>)) {
    Fragment first = loadAny();
    syncWarp();
    return first;
  }
  auto access = cast<tile::AccessOpInterface>(*op);
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  if (!WholeTile::suits(access) || getLoopPlan(loop).getItems() ||
      op->getBlock()->getOps<MmaOp>().empty())
    return loadAny();
  Layout layout = getLayout(op.getType());
  Contiguity vectors = *getContiguity(access);
  Type element = getRegisterType(op.getType());
  int64_t width = std::gcd(vectors.width, layout.getVectorWidth(vectors.axis));
  if (width * tile::getElementBytes(element) < 4 ||
      llvm::any_of(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return layout.getExtent(axis) > tile::getShape(op.getType())[axis];
      }))
    return loadAny();

  WholeTile tile(b, access);
  Type type = getAccessType(b, element, width);
  SmallVector<SmallVector<int64_t>> runs =
      listRuns(layout, vectors.axis, width);
  auto loadWhole = [&] {
    Value descriptor = tile.getDescriptor(),
          own = tile.getOffset(llvm::map_to_vector(
              llvm::seq(layout.getRank()),
              [&](unsigned axis) { return b.getThreadOffset(layout, axis); }));
    SmallVector<Position> positions = layout.getRegisterPositions();
    return llvm::map_to_vector(runs, [&](ArrayRef<int64_t> run) -> Value {
      return ROCDL::RawPtrBufferLoadOp::create(
          b, type, descriptor, own, tile.getOffset(positions[run.front()]),
          b.i32(0), nullptr, nullptr, nullptr);
    });
  };
  auto loadAtEdge = [&] {
    // LLVM would keep this rare path's addresses in registers throughout.
    llvm::SaveAndRestore lane(b.lane, passThrough(b.lane));
    Fragment all = loadAny();
    return llvm::map_to_vector(runs, [&](ArrayRef<int64_t> run) {
      return b.join(b.pack(
          llvm::map_to_vector(run, [&](int64_t index) { return all[index]; })));
    });
  };
  Fragment fragment(layout.count(Unit::Register));
  for (auto [run, joined] : llvm::zip_equal(
           runs, b.ifThenElse(tile.isWhole(), loadWhole, loadAtEdge)))
    for (auto [index, value] :
         llvm::zip_equal(run, b.unpack(b.split(joined), element, width)))
      fragment[index] = value;
  return fragment;
}

Fragment RocdlEmitter::readMatrices(const Window &window) {
  BufferType buffer = window.tile.type;
  unsigned inner = buffer.getInner();
  int64_t count = 8 / tile::getElementBytes(buffer);
  if (!target.isGfx950() || !suitsTransposingReads(window.layout, buffer) ||
      !window.tile.base.getType().isInteger(32) || window.hasSurplus(0) ||
      window.hasSurplus(1) || window.origin[inner] % count != 0)
    return {};
  SharedCursor cursor(b, window.tile,
                      getTransposingSource(window.layout, buffer));
  SmallVector<Position> positions = window.layout.getRegisterPositions();
  Fragment fragment(positions.size());
  Type words = VectorType::get(2, b.getI32Type());
  for (ArrayRef<int64_t> run : listRuns(window.layout, 1 - inner, count)) {
    Value pointer = getPointer(
        cursor.getAddress(window.getPosition(positions[run.front()])));
    Operation *read =
        count == 4 ? ROCDL::ds_read_tr16_b64::create(
                         b, VectorType::get(4, b.getI16Type()), pointer,
                         nullptr, nullptr, nullptr)
                         .getOperation()
                   : ROCDL::ds_read_tr8_b64::create(b, words, pointer, nullptr,
                                                    nullptr, nullptr);
    tellApart(read, /*isCopy=*/false);
    for (auto [index, element] : llvm::zip_equal(
             run, b.unpack(b.split(b.bitcast(read->getResult(0), words)),
                           getRegisterType(buffer), count)))
      fragment[index] = element;
  }
  return fragment;
}

} // namespace tilec::amd
