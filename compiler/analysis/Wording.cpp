#include "compiler/analysis/Wording.h"

#include "compiler/analysis/Accesses.h"

#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::formatv;

namespace tilec {

std::string nameTensor(Value memory) {
  if (memory.getDefiningOp<tile::ViewOp>())
    return "a view of " + nameTensor(tile::getStorage(memory));
  if (memory.getDefiningOp<tile::MemberOp>())
    return "a member of " + nameTensor(tile::getStorage(memory));
  if (StringRef name = tile::getArgumentName(memory); !name.empty())
    return formatv("'{0}'", name);
  return memory.getDefiningOp<tile::ScratchOp>() ? "scratch" : "a tensor";
}

std::string explainNarrowness(tile::AccessOpInterface access) {
  tile::MemoryType memory = access.getMemory().getType();
  std::string name = nameTensor(access.getMemory());
  int64_t elementBytes = tile::getElementBytes(memory.getElementType());
  std::optional<Contiguity> contiguity = getContiguity(access);
  if (memory.getUnitDim() < 0)
    return formatv("{0} has no dimension of stride 1; pass a contiguous tensor",
                   name);
  if (int64_t step = access.getSteps()[memory.getUnitDim()];
      !contiguity && step != 1 && access.getAxes()[memory.getUnitDim()] >= 0)
    return formatv("it takes steps of {0} along dimension {1} of {2}; move a "
                   "whole run, and slice the tile",
                   step, memory.getUnitDim(), name);
  if (!contiguity)
    return formatv("the tile does not run along dimension {0} of {1}, which is "
                   "the contiguous one; index that with a span of step 1",
                   memory.getUnitDim(), name);
  if (memory.getAlignment() < 16)
    return formatv(
        "{0} or its rows are aligned to only {1} bytes; pad its rows to a "
        "multiple of {2} elements, and start a view of it at one",
        name, memory.getAlignment(), 16 / elementBytes);
  if (contiguity->width * elementBytes < 16)
    return formatv("the span along dimension {0} of {1} may start between "
                   "vectors; start it at a constant multiple of {2}",
                   memory.getUnitDim(), name, 16 / elementBytes);
  return "";
}

std::string formatPlace(Location location) {
  auto place = location->findInstanceOf<FileLineColRange>();
  return place ? formatv(
                     "{0}:{1}",
                     llvm::sys::path::filename(place.getFilename().getValue()),
                     place.getStartLine())
               : std::string();
}

} // namespace tilec
