/// Runs a kernel on tensors of any strides, however far apart their elements.
///
/// `TILEC_DEVICE` (cpu, sim or cuda; by default sim) and `TILEC_TARGET` say
/// where.

#ifndef TILEC_TEST_UNIT_ADDRESSES_RIG_H
#define TILEC_TEST_UNIT_ADDRESSES_RIG_H

#include "compiler/driver/Compilation.h"

#include <map>

namespace tilec::test {

/// A matrix of which only the pages near elements exist on the host. All their
/// other bytes are guards.
class SparseMatrix {
public:
  /// `offset`, in elements, moves the matrix off its allocation's alignment.
  SparseMatrix(ElementType type, std::array<int64_t, 2> shape,
               std::array<int64_t, 2> strides, int64_t offset);

  void set(int64_t row, int64_t column, double value);
  /// Says where the first byte that differs is; empty if none does.
  std::string findDifference(const SparseMatrix &other) const;

private:
  friend class Rig;
  static constexpr int64_t kPageBytes = 1024, kGuardBytes = 256;
  using Page = std::array<std::byte, kPageBytes>;

  int64_t locate(int64_t row, int64_t column) const;

  /// Its address counts from the allocation's start.
  TensorView view;
  int64_t bytes = 0;
  /// By offset.
  std::map<int64_t, Page> pages;
};

class Rig {
public:
  explicit Rig(llvm::StringRef text);

  /// Passes `matrices` and then `scalars`, and updates the matrices. Compiles
  /// each variant once.
  void run(llvm::ArrayRef<SparseMatrix *> matrices,
           llvm::ArrayRef<int64_t> scalars);

private:
  struct Compiled {
    std::unique_ptr<driver::Compilation> compilation;
    std::unique_ptr<Executable> executable;
  };

  uint64_t upload(const SparseMatrix &matrix);
  void download(uint64_t address, SparseMatrix &matrix);

  driver::Source source;
  Binder binder;
  driver::CompileOptions options;
  std::unique_ptr<Device> simulator;
  /// Null for the interpreter.
  Device *device = nullptr;
  std::map<std::string, Compiled> variants;
};

} // namespace tilec::test

#endif // TILEC_TEST_UNIT_ADDRESSES_RIG_H
