#include "test/unit/hip/StandInModule.h"

#include "runtime/store/Artifact.h"
#include "test/unit/hip/StandIn.h"

#include <cstring>
#include <elf.h>
#include <filesystem>
#include <fstream>

using namespace tilec;

namespace standin::hip {

/// The low byte of an ELF file's flags names the chip.
static uint8_t getMachine(std::string_view chip) {
  return chip == "gfx942" ? 0x4c : chip == "gfx950" ? 0x4f : 0x41;
}

std::string makeCodeObject(std::string_view chip) {
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_type = ET_DYN;
  header.e_machine = EM_AMDGPU;
  header.e_flags = getMachine(chip);
  return {reinterpret_cast<const char *>(&header), sizeof header};
}

bool isCodeObjectFor(const void *image, std::string_view chip) {
  if (std::strncmp(static_cast<const char *>(image), ELFMAG, SELFMAG) != 0)
    return false;
  const auto &header = *static_cast<const Elf64_Ehdr *>(image);
  return header.e_type == ET_DYN && header.e_machine == EM_AMDGPU &&
         (header.e_flags & 0xff) == getMachine(chip);
}

static std::optional<Variant> findVariant(const void *image) {
  const char *folder = std::getenv("STAND_IN_CODE");
  if (!folder)
    return std::nullopt;
  // HIP is given no length, and the table of sections comes last.
  const auto &header = *static_cast<const Elf64_Ehdr *>(image);
  std::string_view object(static_cast<const char *>(image),
                          header.e_shoff +
                              size_t{header.e_shnum} * header.e_shentsize);
  for (const auto &entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".tilebin")
      continue;
    std::ifstream file(entry.path(), std::ios::binary);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    for (CompiledKernel &kernel : readArtifact(entry.path().string(), bytes))
      for (Variant &variant : kernel.variants)
        if (variant.cubin == object)
          return std::move(variant);
  }
  return std::nullopt;
}

Module::Module(Device &simulator, const void *image)
    : variant(findVariant(image)) {
  if (variant)
    simulated = simulator.load(variant->ptx, "");
}

void Module::run(const std::string &function, uint32_t ctas,
                 const LaunchShape &shape, void *const *parameters) const {
  if (!variant)
    return;
  for (const plan::Step &step : variant->plan.steps)
    if (const auto *launch = std::get_if<plan::Launch>(&step);
        launch && launch->function == function)
      return simulated->getFunction(function, shape)
          ->launch(ctas, {parameters, launch->parameters.size()}, nullptr);
  throw Error("there is no function '" + function + "'");
}

} // namespace standin::hip
