/// Between the types of tilec.h and DLPack, and the runtime's own.

#ifndef TILEC_RUNTIME_API_ARGUMENTS_H
#define TILEC_RUNTIME_API_ARGUMENTS_H

#include "runtime/Dispatcher.h"
#include "tilec/tilec.h"

namespace tilec::api {

/// Makes `call` a complete call of `binder`'s kernel, with the `Out`s that
/// `options` can allocate, and returns where it runs. `values` is spare room.
Request bindArguments(const Binder &binder,
                      std::span<const TilecArgument> arguments,
                      const TilecCallOptions &options,
                      std::vector<NamedValue> &values, Call &call);

/// A signature as `tilecGetParameter` gives it. It refers to `signature`.
class Description {
public:
  explicit Description(const Signature &signature);
  Description(const Description &) = delete;
  Description &operator=(const Description &) = delete;

  const TilecParameter *find(size_t index) const {
    return index < entries.size() ? &entries[index].parameter : nullptr;
  }

private:
  struct Entry {
    TilecParameter parameter{};
    std::vector<std::string> extents;
    std::vector<const char *> shape;
    std::vector<TilecArgument> defaults;
  };
  std::vector<Entry> entries;
};

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_ARGUMENTS_H
