#include "dialects/tile/UserError.h"

#include "mlir/IR/BuiltinAttributes.h"

using namespace mlir;

namespace tilec::tile {

static Attribute getMark(Location location) {
  return StringAttr::get(location.getContext(), "user error");
}

InFlightDiagnostic emitUserError(Location location, const Twine &message) {
  InFlightDiagnostic diagnostic = emitError(location, message);
  diagnostic.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      getMark(location));
  return diagnostic;
}

bool isUserError(Diagnostic &diagnostic) {
  return llvm::any_of(diagnostic.getMetadata(), [&](const auto &entry) {
    return entry.getKind() ==
               DiagnosticArgument::DiagnosticArgumentKind::Attribute &&
           entry.getAsAttribute() == getMark(diagnostic.getLocation());
  });
}

} // namespace tilec::tile
