#include "runtime/api/StoredKernel.h"

#include "runtime/api/Compiler.h"
#include "runtime/plan/GpuDevice.h"

namespace tilec::api {

Dispatcher::Selection StoredKernel::select(const Call &call,
                                           const Request &request) {
  Device *gpu = request.gpu;
  const Variant &variant = kernel.findVariant(call, gpu);
  return {getRunner(request, std::to_string(&variant - kernel.variants.data()),
                    [&] {
                      return gpu ? loadRunner(*gpu, variant, request.sharers)
                                 : simulate(variant);
                    })};
}

} // namespace tilec::api
