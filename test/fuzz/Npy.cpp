/// Any bytes are either refused, or an array whose view fits its data.

#include "tools/tilec/Npy.h"
#include "tilec/Error.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    tilec::cli::NpyArray array = tilec::cli::parseNpy({data, size});
    std::optional<tilec::Footprint> bytes = getFootprint(array.view);
    if (!bytes || bytes->begin != 0 || bytes->end != std::ssize(array.data))
      std::abort();
  } catch (const tilec::Error &error) {
    if (std::string_view(error.what()).empty())
      std::abort();
  }
  return 0;
}
