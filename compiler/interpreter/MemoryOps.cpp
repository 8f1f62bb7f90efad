#include "compiler/interpreter/Ranks.h"
#include "compiler/interpreter/Translator.h"
#include "compiler/interpreter/native/Elementwise.h"
#include "compiler/interpreter/native/Places.h"
#include "dialects/tile/UserError.h"
#include "runtime/kernel/RankArguments.h"
#include "runtime/support/Interrupt.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>

using namespace mlir;
using namespace tilec::tile;

namespace tilec::interpreter {

static Access getAccess(Translator &t, AccessOpInterface op) {
  Access access{.type = getNumberType(op.getTile()),
                .memory = t.getWords(op.getMemory()),
                .dimensions = {},
                .axes = {},
                .mask = t.getWords(op.getMask())};
  for (auto [offset, extent, axis, step] : llvm::zip_equal(
           op.getOffsets(), op.getExtents(), op.getAxes(), op.getSteps()))
    access.dimensions.push_back({t.getWords(offset), t.getWords(extent),
                                 !getShape(offset).empty(), axis, step});
  for (auto [axis, capacity] : llvm::enumerate(getShape(op.getTile())))
    access.axes.push_back({capacity, t.getWords(op.getLength(axis))});
  return access;
}

static void translate(Translator &t, LoadOp op) {
  t.emit([access = getAccess(t, op), tile = t.getWords(op.getTile()),
          other = t.getWords(op.getOther()), zeroPadded = op.getZeroPadded()] {
    Places::locate(access).load(tile, other,
                                zeroPadded ? 0 : access.type.getPoison());
  });
}

static void translate(Translator &t, StoreOp op) {
  t.emit([access = getAccess(t, op), tile = t.getWords(op.getTile())] {
    Places::locate(access).store(tile);
  });
}

/// What makes the new value from the old and the operand; null for exchanges.
static Elementwise getUpdate(AtomicKind kind, bool isFloat) {
  switch (kind) {
  case AtomicKind::Add:
    return findElementwise(isFloat ? "addf" : "addi");
  case AtomicKind::Max:
    return findElementwise(isFloat ? "maximumf" : "maxsi");
  case AtomicKind::Min:
    return findElementwise(isFloat ? "minimumf" : "minsi");
  case AtomicKind::UMax:
    return findElementwise("maxui");
  case AtomicKind::UMin:
    return findElementwise("minui");
  case AtomicKind::And:
    return findElementwise("andi");
  case AtomicKind::Or:
    return findElementwise("ori");
  case AtomicKind::Xor:
    return findElementwise("xori");
  case AtomicKind::Exchange:
  case AtomicKind::CompareExchange:
    return nullptr;
  }
  llvm_unreachable("unknown atomic operation");
}

static void translate(Translator &t, AtomicOp op) {
  NumberType type = getNumberType(op.getTile());
  t.emit([type, access = getAccess(t, op), tile = t.getWords(op.getTile()),
          update = getUpdate(op.getKind(), type.isFloat()),
          expected = t.getWords(op.getExpected()),
          old = t.getWords(op.getOld()), isShared = op.getSystemScope()] {
    const Places &places = Places::locate(access);
    auto attempt = [&](size_t i) {
      old[i] = places.isLive(i) ? places.read(i) : 0;
      if (!places.isLive(i) || (expected && expected[i] != old[i]))
        return true;
      Word value = tile[i];
      if (update)
        update({type, type, {&old[i], &tile[i]}, &value, 1});
      if (isShared)
        return places.replace(i, old[i], value);
      places.write(i, value);
      return true;
    };
    for (size_t i = 0; i < places.getCount();)
      i += attempt(i);
  });
}

namespace {
/// The kernel's `timeout()` and `watch()`.
struct Patience {
  int64_t timeout = kDefaultTimeout;
  uint64_t *watch = nullptr;
};
} // namespace

/// Waits for ranks that are other processes.
static bool pollUntil(function_ref<bool()> isDone, Patience patience) {
  using namespace std::chrono_literals;
  auto start = std::chrono::steady_clock::now();
  while (!isDone()) {
    std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (patience.watch && waited.count() > kQuietWait)
      std::atomic_ref(*patience.watch).store(waited.count());
    if (waited.count() > patience.timeout)
      return false;
    checkInterrupt();
    std::this_thread::sleep_for(200us);
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

static LogicalResult awaitFlag(WaitOp op, Turn *turn, const Places &places,
                               size_t i, Word count, Patience patience) {
  auto isReached = [&] {
    return static_cast<int32_t>(places.read(i) - count) >= 0;
  };
  auto refuse = [&](const Twine &when, StringRef who) {
    return emitUserError(op.getLoc())
           << "this wait " << when << ": it needs a count of " << count
           << ", and " << who << " leave the flag at " << places.read(i);
  };
  if (!turn && op.getSystemScope())
    return pollUntil(isReached, patience)
               ? success()
               : refuse("has timed out", "the ranks");
  for (bool hasWorked = true; !isReached(); hasWorked = false) {
    if (!turn)
      return refuse("never ends", "the work items before this one");
    Turn::Outcome outcome = turn->pass(hasWorked);
    if (outcome == Turn::Outcome::Deadlock)
      return refuse("never ends on rank " + Twine(turn->rank),
                    "the ranks, which have all ended or wait,");
    if (outcome == Turn::Outcome::Abandoned)
      return failure();
  }
  return success();
}

static void translate(Translator &t, WaitOp op) {
  t.emit([op, access = getAccess(t, op), counts = t.getWords(op.getTile()),
          turn = t.options.turn,
          timeout = t.getWords(findArgument(op, kTimeout)),
          watch = t.getWords(findArgument(op, kWatch))] {
    Patience patience;
    if (timeout && watch)
      patience = {static_cast<int64_t>(*timeout),
                  std::bit_cast<uint64_t *>(*watch)};
    const Places &places = Places::locate(access);
    for (size_t i = 0; i < places.getCount(); ++i)
      if (places.isLive(i) &&
          failed(awaitFlag(op, turn, places, i, counts[i], patience)))
        return failure();
    return success();
  });
}

namespace {

/// Makes the memory behind one `tile.scratch`.
class Scratch {
public:
  Scratch(Translator &t, ScratchOp op)
      : extents(t.get(op.getExtents())), memory(t.get(op.getMemory())),
        type(getNumberType(op.getType().getElementType())),
        initial(op.getZeroed() ? 0 : type.getPoison()), location(op.getLoc()),
        live(t.getLiveTensors()), blocks(t.scratch) {
    live.erase(memory.data());
  }

  LogicalResult operator()() {
    Word count = 1;
    for (size_t dim = extents.size(); dim-- > 0;) {
      auto extent = static_cast<int64_t>(extents[dim].front());
      if (extent < 0)
        return emitUserError(location)
               << "a scratch tensor cannot have the extent " << extent;
      memory[1 + dim] = count;
      count = llvm::SaturatingMultiply<Word>(count, extent);
    }
    std::erase_if(blocks, [&](const std::shared_ptr<char> &block) {
      return llvm::none_of(live, [&](const Word *address) {
        return *address == reinterpret_cast<Word>(block.get());
      });
    });
    size_t bytes = type.getBytes();
    auto *data = static_cast<char *>(std::calloc(count ? count : 1, bytes));
    if (!data)
      return emitUserError(
          location, "there is not enough memory for this scratch tensor");
    blocks.emplace_back(data, std::free);
    for (Word i = 0; initial && i < count; ++i)
      std::memcpy(data + (i * bytes), &initial, bytes);
    memory[0] = reinterpret_cast<Word>(data);
    return success();
  }

private:
  SmallVector<Slot> extents;
  Slot memory;
  NumberType type;
  Word initial;
  Location location;
  /// The memory that none of these points to is given back first.
  std::set<const Word *> live;
  std::vector<std::shared_ptr<char>> &blocks;
};

} // namespace

static void translate(Translator &t, ScratchOp op) { t.emit(Scratch(t, op)); }

static void translate(Translator &t, AddressOp op) {
  t.emit([memory = t.get(op.getMemory()), results = t.get(op.getResults())] {
    for (auto [word, result] : llvm::zip_equal(memory, results))
      result[0] = word;
  });
}

static void translate(Translator &t, ViewOp op) {
  t.emit([source = t.get(op.getSource()), offset = t.get(op.getOffset()),
          strides = t.get(op.getStrides()), memory = t.get(op.getMemory()),
          bytes = getElementBytes(op.getType().getElementType())] {
    memory[0] = source[0] + (offset[0] * bytes);
    for (auto [word, stride] : llvm::zip_equal(memory.subspan(1), strides))
      word = stride[0];
  });
}

/// A list's first word points to its members.
static void translate(Translator &t, MemberOp op) {
  t.emit([list = t.get(op.getList()), index = t.get(op.getIndex()),
          memory = t.get(op.getMemory()), extents = t.get(op.getExtents())] {
    const List &members = *std::bit_cast<const List *>(list[0]);
    const Member *member =
        index[0] < members.size() ? &members[index[0]] : nullptr;
    memory[0] = member ? reinterpret_cast<Word>(member->tensor.data) : 0;
    for (auto [dim, extent] : llvm::enumerate(extents)) {
      memory[1 + dim] = member ? member->tensor.strides[dim] : 0;
      extent[0] = member ? member->extents[dim] : 0;
    }
  });
}

Translation translateMemoryOp(Translator &translator, Operation *op) {
  return llvm::TypeSwitch<Operation *, Translation>(op)
      .Case<AddressOp, AtomicOp, LoadOp, MemberOp, ScratchOp, StoreOp, ViewOp,
            WaitOp>([&](auto known) {
        translate(translator, known);
        return success();
      })
      .Default(std::nullopt);
}

} // namespace tilec::interpreter
