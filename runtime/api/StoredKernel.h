#ifndef TILEC_RUNTIME_API_STOREDKERNEL_H
#define TILEC_RUNTIME_API_STOREDKERNEL_H

#include "runtime/plan/Dispatcher.h"
#include "runtime/store/Artifact.h"

namespace tilec::api {

/// A kernel of a `.tilebin`. Each variant is loaded when a call first needs it.
class StoredKernel final : public Dispatcher {
public:
  StoredKernel(std::string file, CompiledKernel compiled)
      : Dispatcher(compiled.signature), file(std::move(file)),
        kernel(std::move(compiled)) {}

  std::string getPlace() const override { return file; }
  std::string locate(const ArgumentError &error) const override {
    return file + ": error: " + error.what();
  }

private:
  Selection select(const Call &call, const Request &request) override;

  std::string file;
  CompiledKernel kernel;
};

} // namespace tilec::api

#endif // TILEC_RUNTIME_API_STOREDKERNEL_H
