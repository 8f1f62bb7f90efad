/// TTIR, Triton's first IR, in MLIR's generic form. Nothing of Triton's is
/// linked, so its ops are unregistered and its types are opaque.

#ifndef TILEC_COMPILER_TRITON_TTIR_H
#define TILEC_COMPILER_TRITON_TTIR_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilec::triton {

/// Gives the kernel in `text` as one block, with its calls inlined and `scf`
/// for its branches. Each op is placed at the user's own line. Null if that
/// fails, which has then been reported.
mlir::OwningOpRef<mlir::func::FuncOp> parseKernel(mlir::MLIRContext &context,
                                                  llvm::StringRef name,
                                                  llvm::StringRef text);

/// Runs `read`, and reports its first diagnostic as a fault in the text.
mlir::LogicalResult blameText(mlir::MLIRContext &context,
                              llvm::function_ref<mlir::LogicalResult()> read);
/// Reports a fault in the text unless the ops in `root` are well formed.
mlir::LogicalResult verifyTtir(mlir::Operation *root);

/// Reports that the kernel uses `what`, which tilec lacks.
mlir::InFlightDiagnostic refuse(mlir::Location location,
                                const llvm::Twine &what);

inline bool isNamed(mlir::Operation *op, llvm::StringRef name) {
  return op->getName().getStringRef() == name;
}

/// What a pointer, or each in a tile, points to. Null for other types.
mlir::Type getPointee(mlir::Type type);
inline bool isPointer(mlir::Value value) {
  return static_cast<bool>(getPointee(value.getType()));
}

/// Null if `op` has no such property.
template <typename Attr>
Attr getProperty(mlir::Operation *op, llvm::StringRef name) {
  auto all = mlir::dyn_cast_if_present<mlir::DictionaryAttr>(
      op->getPropertiesAsAttribute());
  return all ? all.getAs<Attr>(name) : nullptr;
}

/// Of an integer, a flag or an enumeration. 0 if `op` has no such property.
inline int64_t getInteger(mlir::Operation *op, llvm::StringRef name) {
  auto attr = getProperty<mlir::IntegerAttr>(op, name);
  return attr ? attr.getValue().getSExtValue() : 0;
}

inline llvm::StringRef getString(mlir::Operation *op, llvm::StringRef name) {
  auto attr = getProperty<mlir::StringAttr>(op, name);
  return attr ? attr.getValue() : "";
}

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_TTIR_H
