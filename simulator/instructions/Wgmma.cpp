
#include "simulator/Text.h"
#include "simulator/instructions/Descriptor.h"
#include "simulator/instructions/Groups.h"

#include <algorithm>

/// Each warp of a warpgroup computes its 16 rows by itself, and its waits vouch
/// only for its own reads.
namespace tilec::sim {
namespace {

/// The lanes of a warp must all give the same one.
Descriptor getDescriptor(const Warp &warp, Slot slot, bool isKMajor) {
  if (std::ranges::count(warp[slot], warp[slot][0]) != kWarpSize)
    warp.fail(formatText("the lanes of {} give different descriptors",
                         warp.getName()));
  return {warp, warp[slot][0], isKMajor, warp.cta.rank};
}

bool isInFlight(const Warp &warp, const MatrixRegister &use) {
  return use.time > warp.state.wgmmasAwaited;
}

[[noreturn]] void failInFlight(const Warp &warp, const MatrixRegister &use,
                               const char *verb) {
  warp.fail(formatText("{} {} {} register of a WGMMA in flight", warp.getName(),
                       verb, use.columns ? "an accumulator" : "an operand"),
            use.wgmmaPc, "no wgmma.wait_group has covered this WGMMA");
}

class Wgmma {
public:
  explicit Wgmma(Decoder &decoder)
      : shape(takeMatrixShape(decoder)), saturates(decoder.take("satfinite")),
        type(decoder.takeType()), aInput(decoder, decoder.takeType()),
        bInput(decoder, decoder.takeType()) {
    decoder.require(shape.m == 64 && shape.n && shape.n % 8 == 0 &&
                    shape.n <= Product::kMaxColumns &&
                    shape.k == aInput.countIn(Descriptor::kDepthBytes) &&
                    aInput.getBits() >= 8 &&
                    aInput.getBits() == bInput.getBits() &&
                    (type.bits == 16 || type.bits == 32));
    d = decoder.getResults(0, shape.n * type.getBytes() / 8);
    if (decoder.getOperand(1).kind == Operand::Kind::List)
      aRegisters = decoder.getSources(1, {}, 4);
    else
      aDescriptor = decoder.getSource(1);
    bDescriptor = decoder.getSource(2);
    keepsD = decoder.getPredicate(3);
    size_t next = 4;
    if (type.isFloat())
      for (; next < 6; ++next)
        scale *= decoder.getLiteral(next) == 1 ? 1 : -1;
    if (aInput.getBits() == 16) {
      isAKMajor = !aRegisters.empty() || !decoder.getLiteral(next++);
      isBKMajor = !decoder.getLiteral(next++);
    }
    decoder.require(next == decoder.getOperandCount());
  }

  void operator()(Warp &warp, LaneMask lanes) const {
    if (!warp.convergeFully(lanes))
      return;
    Time time = warp.state.wgmmas.issue(lanes);
    if (!warp.state.wgmmaFences)
      warp.fail("missing wgmma.fence before a warp's first WGMMA");
    claim(warp, aRegisters, 0, time);
    claim(warp, d, shape.n, time);

    MemoryPort port(warp, false, warp.getPc(), warp.getAgent(Role::Wgmma), time,
                    warp.clock.get(kAllLanes));
    Product product(shape.n, shape.k);
    unsigned quarter = warp.index % 4;
    if (aRegisters.empty())
      getDescriptor(warp, aDescriptor, isAKMajor)
          .read(port, aInput, quarter * Product::kRows, Product::kRows,
                product.getA(0, 0), Product::kMaxDepth, 1);
    else
      product.readAFragment(warp, aInput, aRegisters);
    getDescriptor(warp, bDescriptor, isBKMajor)
        .read(port, bInput, 0, shape.n, product.getB(0, 0), 1, shape.n);
    product.accumulate(warp, type, d,
                       warp.read(keepsD) ? d : std::span<const Slot>(), scale,
                       saturates);
    warp.launch.counters[warp.getPc()].tensorCoreInstructions += quarter == 0;
  }

private:
  /// `columns` is 0 for the A operand.
  static void claim(Warp &warp, std::span<const Slot> registers,
                    uint32_t columns, Time time) {
    for (Slot slot : registers) {
      if (slot <= 0)
        continue;
      MatrixRegister &use = warp.state.matrixRegisters[slot];
      if (isInFlight(warp, use) && use.columns != columns)
        failInFlight(warp, use, "reuses in another way");
      if (use.fences == warp.state.wgmmaFences)
        warp.fail("missing wgmma.fence before this WGMMA", use.writerPc,
                  "one of its registers is written here, after the last fence");
      use = {time, warp.getPc(), columns, false, use.writerPc, use.fences};
    }
  }

  MatrixShape shape;
  bool saturates;
  Type type;
  Product::Input aInput, bInput;
  std::vector<Slot> d, aRegisters;
  Slot aDescriptor = 0, bDescriptor = 0;
  Predicate keepsD;
  float scale = 1;
  bool isAKMajor = true, isBKMajor = true;
};

void fence(Warp &warp, LaneMask lanes) {
  if (warp.convergeFully(lanes))
    ++warp.state.wgmmaFences;
}

void commit(Warp &warp, LaneMask lanes) {
  if (warp.convergeFully(lanes))
    commitAndDefer(warp, warp.state.wgmmas, lanes);
}

Action decodeWait(Decoder &decoder) {
  return [keep = decoder.getLiteral(0)](Warp &warp, LaneMask lanes) {
    WarpState &state = warp.state;
    if (warp.convergeFully(lanes))
      state.wgmmasAwaited =
          std::max(state.wgmmasAwaited,
                   awaitGroups(warp, state.wgmmas, lanes, keep, {Role::Wgmma}));
  };
}

} // namespace

Action guardMatrixRegisters(const Decoder &decoder, Action action) {
  auto select = [&](std::vector<Slot> slots) {
    std::erase_if(slots, [&](Slot slot) {
      return slot <= 0 || static_cast<uint32_t>(slot) >
                              decoder.program.kernel.lastMatrixRegister;
    });
    return slots;
  };
  std::vector<Slot> sources = select(decoder.sources),
                    results = select(decoder.results);
  if (decoder.getName() == "wgmma" || (sources.empty() && results.empty()))
    return action;

  // ptxas removes the copies and constants that LLVM leaves around inline
  // assembly, so those pass on what is known of their source.
  bool isCopy = isRegisterCopy(decoder.statement) && !sources.empty();
  bool isConstant = decoder.getName() == "mov" && decoder.sources.empty();
  return [=, action = std::move(action)](Warp &warp, LaneMask lanes) {
    std::vector<MatrixRegister> &uses = warp.state.matrixRegisters;
    MatrixRegister written;
    if (isCopy) {
      written = uses[sources[0]];
      written.isCopy = true;
    } else {
      written.writerPc = warp.getPc();
      written.fences = isConstant ? 0 : warp.state.wgmmaFences;
      for (Slot slot : sources)
        if (isInFlight(warp, uses[slot]) && uses[slot].columns)
          failInFlight(warp, uses[slot], "reads");
    }
    for (Slot slot : results) {
      if (isInFlight(warp, uses[slot]) && !uses[slot].isCopy &&
          !isInFlight(warp, written))
        failInFlight(warp, uses[slot], "writes");
      uses[slot] = written;
    }
    action(warp, lanes);
  };
}

void addWgmmaInstructions(InstructionTable &table) {
  table["wgmma.mma_async.sync.aligned"] = [](Decoder &decoder) -> Action {
    return Wgmma(decoder);
  };
  table["wgmma.fence.sync.aligned"] = [](Decoder &) -> Action { return fence; };
  table["wgmma.commit_group.sync.aligned"] = [](Decoder &) -> Action {
    return commit;
  };
  table["wgmma.wait_group.sync.aligned"] = decodeWait;
}

} // namespace tilec::sim
