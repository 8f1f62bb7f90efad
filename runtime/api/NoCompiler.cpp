#include "runtime/api/Compiler.h"

namespace tilec::api {

Dispatchers openSource(const std::string &name, std::string_view,
                       const TilecOptions &) {
  throw Error("error: '" + name +
              "' is not a .tilebin, and this program has only tilec's runtime; "
              "make one with 'tilec compile', or link libtilec.so");
}

std::unique_ptr<Dispatcher> derive(const Dispatcher &kernel,
                                   std::string_view how) {
  refuseToDerive(kernel, how);
}

Runner simulate(const Variant &, bool) {
  throw ValueError("error: the tensors are on the CPU, and this program has "
                   "only tilec's runtime; move them to a GPU, or link "
                   "libtilec.so");
}

[[noreturn]] static void refuseToInspect() {
  throw Error("error: only source can be inspected or timed, and this program "
              "has only tilec's runtime; link libtilec.so");
}

std::vector<std::string> inspect(Dispatcher &, const Call &, const Request &,
                                 TilecInspection, std::string_view) {
  refuseToInspect();
}

TilecTiming time(Dispatcher &, const Call &, const Request &) {
  refuseToInspect();
}

void compileAhead(Dispatcher &, const Call &, const Request &) {}

void stopBackground() {}

std::span<const std::string> listBuiltinNames() { return {}; }

} // namespace tilec::api
