/// Between the types of tilec.h and DLPack, and the runtime's own.

#ifndef TILEC_RUNTIME_API_ARGUMENTS_H
#define TILEC_RUNTIME_API_ARGUMENTS_H

#include "runtime/plan/Dispatcher.h"
#include "tilec/inspect.h"

namespace tilec::api {

/// What a thread works in, so that a warm call allocates nothing.
struct Workspace {
  std::vector<NamedValue> values;
  /// The members of each value that is a list.
  std::vector<std::vector<TensorView>> lists;
  CallMemory memory;
};

/// Runs `kernel`, with the `Out`s that `options` can allocate. Allocating may
/// change `stream`. With `timing`, it times copies of the call instead.
void call(Dispatcher &kernel, std::span<const TilecArgument> arguments,
          const TilecCallOptions &options, const Stream &stream,
          Workspace &workspace, TilecTiming *timing = nullptr);

std::vector<std::string> inspect(Dispatcher &kernel,
                                 std::span<const TilecArgument> arguments,
                                 TilecInspection what, std::string_view gpu);

/// A signature as `tilecGetParameter` gives it. It refers to `signature`.
class Description {
public:
  explicit Description(const Signature &signature);
  Description(const Description &) = delete;
  Description &operator=(const Description &) = delete;

  const TilecParameter *find(size_t index) const {
    return index < entries.size() ? &entries[index].parameter : nullptr;
  }
  /// Null if there is no such parameter or dimension.
  const ExtentExpr *findExtent(size_t index, size_t dim) const {
    return index < entries.size() && dim < entries[index].shape.size()
               ? &entries[index].source->shape[dim]
               : nullptr;
  }

private:
  struct Entry {
    const Parameter *source = nullptr;
    TilecParameter parameter{};
    std::vector<std::string> extents;
    std::vector<const char *> shape;
    std::vector<TilecArgument> defaults;
  };
  std::vector<Entry> entries;
};

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_ARGUMENTS_H
