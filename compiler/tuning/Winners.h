/// What measuring has found, kept in the cache's folder as one `.tiletune` file
/// for each kernel, GPU and class of shapes. Unlike compiled code, it outlives
/// the version of tilec that wrote it.

#ifndef TILEC_COMPILER_TUNING_WINNERS_H
#define TILEC_COMPILER_TUNING_WINNERS_H

#include "compiler/tuning/Candidates.h"

namespace tilec::tuning {

struct Winner {
  Choice choice;
  double microseconds = 0;
  /// Such as `NVIDIA H200`, and as `getShapeClass` gives it.
  std::string gpu, shapeClass;
};

/// Such as `M<=80 N<=4096`: each extent, rounded up to three significant bits.
std::string getShapeClass(const Call &call);

std::string writeWinner(const Winner &winner);
/// Throws an `Error` that names the file if `bytes` are damaged or too new.
Winner readWinner(std::string_view name, std::string_view bytes);

/// The name of a winner's file.
std::string nameWinner(const Subject &subject, std::string_view gpu,
                       std::string_view shapeClass);

} // namespace tilec::tuning

#endif // TILEC_COMPILER_TUNING_WINNERS_H
