#include "simulator/amd/Hazards.h"

#include "simulator/Text.h"
#include "tilec/Error.h"

#include <algorithm>

/// The numbers are those that LLVM 22 pads to, but for a change of opcode.
namespace tilec::sim::amd {
namespace {

using Pipe = MatrixUse::Pipe;

/// The most that any hazard of an MFMA, and of other vector arithmetic, needs.
constexpr unsigned kLongestMatrixWait = 20, kLongestVectorWait = 4;

struct Hazard {
  unsigned waitStates = 0;
  /// Completes "this instruction ...".
  std::string_view cause;
};

bool overlaps(const std::vector<Registers> &list, Registers registers) {
  return std::ranges::any_of(
      list, [&](Registers each) { return each.overlaps(registers); });
}

/// What `other` leaves of `registers`, or all of them if it lies in their
/// midst.
Registers subtract(Registers registers, Registers other) {
  unsigned first = registers.first, end = registers.getEnd();
  if (other.first <= first)
    first = std::clamp<unsigned>(other.getEnd(), first, end);
  else if (other.getEnd() >= end)
    end = std::min<unsigned>(other.first, end);
  return {static_cast<uint16_t>(first), static_cast<uint16_t>(end - first)};
}

/// From an MFMA to another whose C overlaps its result. Other readers need two
/// more.
unsigned getLatency(const MatrixUse &use, Chip chip) {
  return use.passes + (use.pipe != Pipe::Single) +
         (use.pipe == Pipe::Xdl && chip == Chip::Gfx950);
}

Hazard findBetweenMfmas(const Footprint &first, const Footprint &second,
                        Chip chip) {
  const MatrixUse &earlier = *first.matrix, &later = *second.matrix;
  Registers result = first.writes[0];
  auto uses = std::ranges::count_if(
      second.reads, [&](Registers each) { return each.overlaps(result); });
  bool adds = later.addend.overlaps(result);
  if (uses > adds)
    return {getLatency(earlier, chip) + 2, "multiplies the result of an MFMA"};
  if (!adds || (earlier.pipe != Pipe::Xdl && later.pipe == Pipe::Xdl))
    return {};
  if (later.addend != result)
    return {getLatency(earlier, chip), "adds to part of the result of an MFMA"};
  // LLVM 22 pads nothing here, but only one opcode's results are forwarded.
  if (later.form != earlier.form)
    return {earlier.passes + 1,
            "adds to the result of an MFMA with another opcode"};
  return {};
}

Hazard findAfterMfma(const Footprint &first, const Footprint &second,
                     Chip chip) {
  constexpr unsigned kDoubleToMemory = 18, kDoubleToWrite = 11;
  const MatrixUse &use = *first.matrix;
  bool isDouble = use.pipe == Pipe::Double;
  unsigned latency = getLatency(use, chip) + 2;
  if (overlaps(second.reads, first.writes[0]))
    return {isDouble && second.queue ? kDoubleToMemory : latency,
            "reads the result of an MFMA"};
  if (overlaps(second.writes, first.writes[0]))
    return {isDouble ? kDoubleToWrite : latency,
            "overwrites the result of an MFMA"};
  if (use.pipe == Pipe::Xdl && overlaps(second.writes, use.addend))
    return {use.passes - 1, "overwrites the C operand of an MFMA"};
  return {};
}

Hazard findBeforeMfma(const Footprint &first, const Footprint &second) {
  if (overlaps(first.writes, kExec))
    return {4, "is an MFMA that follows a vector write of exec"};
  for (Registers written : first.writes)
    if (written.isVector() && overlaps(second.reads, written))
      return {2, "is an MFMA that reads a newly written register"};
  return {};
}

class Scan {
public:
  Scan(const Program &program, std::span<const Footprint> footprints, Chip chip,
       uint32_t start)
      : program(program), footprints(footprints), chip(chip), start(start),
        first(footprints[start]) {}

  /// Checks what follows `pc`, which is `elapsed` wait states from `start`.
  void follow(uint32_t pc, unsigned elapsed) const {
    if (footprints[pc].fallsThrough)
      visit(pc + 1, elapsed);
    // LLVM counts both branches at a block's end, whichever is taken.
    bool hasSecond = footprints[pc].fallsThrough &&
                     pc + 1 < footprints.size() && footprints[pc + 1].target;
    if (footprints[pc].target)
      visit(*footprints[pc].target, elapsed + hasSecond);
  }

private:
  void visit(uint32_t pc, unsigned elapsed) const {
    if (pc == footprints.size() ||
        elapsed >= (first.matrix ? kLongestMatrixWait : kLongestVectorWait))
      return;
    const Footprint &second = footprints[pc];
    if (Hazard hazard = find(second); elapsed < hazard.waitStates)
      report(pc, hazard, elapsed);
    // Where a later MFMA has written, its hazards are those that count.
    Scan rest = *this;
    if (first.matrix && second.matrix)
      rest.first.writes[0] = subtract(first.writes[0], second.writes[0]);
    if (!first.matrix || rest.first.writes[0].count > 0)
      rest.follow(pc, elapsed + second.waitStates);
  }

  Hazard find(const Footprint &second) const {
    if (!first.matrix)
      return second.matrix ? findBeforeMfma(first, second) : Hazard();
    return second.matrix ? findBetweenMfmas(first, second, chip)
                         : findAfterMfma(first, second, chip);
  }

  [[noreturn]] void report(uint32_t pc, Hazard hazard, unsigned elapsed) const {
    const Module &listing = program.module;
    throw Error(
        listing.describe(program.places[pc], "error",
                         formatText("MFMA hazard: this instruction {}, and "
                                    "needs {} wait states but has {}",
                                    hazard.cause, hazard.waitStates, elapsed)) +
        "\n" +
        listing.describe(
            program.places[start], "note",
            formatText("they count from here; add 's_nop {}' between",
                       hazard.waitStates - elapsed - 1)));
  }

  const Program &program;
  std::span<const Footprint> footprints;
  Chip chip;
  uint32_t start;
  Footprint first;
};

} // namespace

void checkHazards(const Program &program, std::span<const Footprint> footprints,
                  Chip chip) {
  for (uint32_t pc = 0; pc < footprints.size(); ++pc)
    if (footprints[pc].isVectorAlu)
      Scan(program, footprints, chip, pc).follow(pc, 0);
}

} // namespace tilec::sim::amd
