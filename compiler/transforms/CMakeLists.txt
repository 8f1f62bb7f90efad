add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Tile")

add_tile_library(TileTransforms
  Coverage.cpp
  DeferAsserts.cpp
  ExpandSorts.cpp
  FormSpans.cpp
  FuseAccumulators.cpp
  NoteDivisors.cpp
  RelaxFunctions.cpp
  RepackOperands.cpp
  SimplifyMasks.cpp
  SkipIdleSelects.cpp
  UseMulticast.cpp
  ZeroUnstored.cpp
  LINK TileAnalysis)
