#include "compiler/tuning/Winners.h"

#include "compiler/driver/Variants.h"
#include "runtime/store/Envelope.h"
#include "runtime/store/Records.h"

#include "llvm/Support/BLAKE3.h"

namespace tilec {

namespace records {
static void listFields(auto &io, tuning::Winner &winner) {
  auto &[choice, microseconds, gpu, shapeClass] = winner;
  io(choice.constants, choice.schedule, microseconds, gpu, shapeClass);
}
} // namespace records

namespace tuning {

/// Released files must open for ever, so fields are only added at the end.
static constexpr FileFormat kTiletune{"\x89TILETUN", "tuning result", 1};

std::string getShapeClass(const Call &call) {
  constexpr int kSignificantBits = 3;
  llvm::SmallVector<std::string> bounds;
  for (auto [index, parameter] :
       llvm::enumerate(call.getSignature().parameters)) {
    if (parameter.kind != Parameter::Kind::Extent || !call.isBound(index))
      continue;
    uint64_t extent = call.getBits(index);
    int dropped = std::max(llvm::bit_width(extent) - kSignificantBits, 0);
    bounds.push_back(
        parameter.name +
        "<=" + std::to_string(llvm::alignTo(extent, uint64_t{1} << dropped)));
  }
  return llvm::join(bounds, " ");
}

std::string writeWinner(const Winner &winner) {
  records::Writer writer;
  writer(winner);
  return seal(kTiletune, writer.getBytes());
}

Winner readWinner(std::string_view name, std::string_view bytes) {
  Winner winner;
  try {
    records::Reader reader(unseal(kTiletune, name, bytes));
    reader(winner);
  } catch (const records::Malformed &error) {
    refuseDamaged(name, error.what());
  }
  return winner;
}

std::string nameWinner(const Subject &subject, std::string_view gpu,
                       std::string_view shapeClass) {
  // A change to this orphans every file that has been kept.
  const BackendOptions &backend = subject.options.backend;
  records::Writer key;
  key(subject.kernel.name, std::string(gpu), std::string(shapeClass),
      backend.target->getName().str(), backend.schedule, backend.debug,
      subject.specialization.constants, subject.specialization.mayOverlap);
  for (const auto &[name, facts] : subject.specialization.tensors)
    key(name, facts.unitDim, facts.alignment, facts.wholeRows, facts.mappable);
  for (const frontend::SourceText &file : subject.source.getSources())
    key(file.text.str());
  auto digest =
      llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(key.getBytes()));
  return driver::nameEntry(
      subject.kernel, llvm::toHex(digest, /*LowerCase=*/true), ".tiletune");
}

} // namespace tuning
} // namespace tilec
