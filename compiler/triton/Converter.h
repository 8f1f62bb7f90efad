#ifndef TILEC_COMPILER_TRITON_CONVERTER_H
#define TILEC_COMPILER_TRITON_CONVERTER_H

#include "compiler/triton/Interface.h"
#include "compiler/triton/Pointers.h"
#include "compiler/triton/Ttir.h"
#include "dialects/tile/TileBuilder.h"
#include "runtime/kernel/Specialization.h"

#include "mlir/IR/IRMapping.h"

namespace tilec::triton {

/// Converts a kernel from TTIR to the *flat* form of `tile`: one grid, whose
/// every access is a gather from all the memory that its pointer points into.
class Converter {
public:
  Converter(mlir::func::FuncOp source, const Interface &interface,
            const Specialization &specialization)
      : source(source), interface(interface), specialization(specialization),
        pointers(source), b(source.getLoc(), source.getContext()) {}

  /// Adds the kernel to `module`, or reports why it cannot.
  mlir::FailureOr<mlir::func::FuncOp> convertKernel(mlir::ModuleOp module);

  template <typename T>
  mlir::FailureOr<T> getConstant(const std::string &name) const;

private:
  using Values = llvm::SmallVector<mlir::Value>;
  /// The values that stand for an op's results.
  using Converted = mlir::FailureOr<Values>;

  /// All the memory that a pointer argument points into.
  struct Storage {
    mlir::TypedValue<tile::MemoryType> memory;
    mlir::Value size;
    llvm::StringRef name;

    /// It, and its extent, as consecutive elements of any type.
    std::pair<mlir::TypedValue<tile::MemoryType>, mlir::Value>
    viewAs(TileBuilder &host, mlir::Type element) const;
  };
  /// Where the positions of an access lie in one of its roots.
  struct Place {
    mlir::Value memory, index, extent;
    mlir::Value isInside;
  };

  // Kernel.cpp
  mlir::Value addArgument(llvm::StringRef name, mlir::Type type);
  mlir::Value assumeMultiple(mlir::Value value, int64_t divisor,
                             const llvm::Twine &complaint);
  mlir::LogicalResult convertArgument(mlir::BlockArgument argument);
  mlir::LogicalResult convertPointer(mlir::BlockArgument argument,
                                     int64_t divisor);
  mlir::FailureOr<tile::GridOp> createGrid();

  // Ops.cpp
  mlir::Type convert(mlir::Type type);
  Values getOperands(mlir::Operation *op);
  /// Converts all but the terminator, and gives what that passes on.
  Converted convertBlock(mlir::Block &block, mlir::ValueRange arguments);
  Converted convertOp(mlir::Operation *op);
  Converted convertAlike(mlir::Operation *op);
  Converted convertLoop(mlir::scf::ForOp loop);
  Converted convertProgramId(mlir::Operation *op);
  Converted convertAssert(mlir::Operation *op);
  Converted convertPrint(mlir::Operation *op);

  // Accesses.cpp
  Converted convertAdvance(mlir::Operation *op);
  Converted convertAddress(mlir::Operation *op);
  mlir::FailureOr<llvm::SmallVector<Place>> locate(mlir::Operation *op,
                                                   mlir::Value mask);
  Converted convertLoad(mlir::Operation *op);
  Converted convertStore(mlir::Operation *op);
  Converted convertAtomic(mlir::Operation *op);
  mlir::Value createAtomic(llvm::ArrayRef<Place> places, tile::AtomicKind kind,
                           tile::MemoryOrder order, mlir::Value value,
                           mlir::Value mask, mlir::Value expected);

  // Combiners.cpp
  Converted convertReduce(mlir::Operation *op);
  Converted convertScan(mlir::Operation *op);
  Converted convertCombiner(mlir::Operation *op, mlir::ValueRange arguments);

  mlir::func::FuncOp source, kernel;
  const Interface &interface;
  const Specialization &specialization;
  Pointers pointers;
  TileBuilder b;
  mlir::IRMapping mapping;
  /// By the number of the argument.
  llvm::DenseMap<unsigned, Storage> storages;
  tile::GridOp grid;
  /// Of the grid's x, y and z.
  std::array<mlir::Value, 3> counts, indices;
  bool isChecked = false;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_CONVERTER_H
