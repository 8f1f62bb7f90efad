add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Tile")

add_tile_library(TileTransforms
  CanonicalizeIndices.cpp
  Coverage.cpp
  DeferAsserts.cpp
  DropUnitAxes.cpp
  ExpandSorts.cpp
  FormSpans.cpp
  FuseAccumulators.cpp
  HoistLoads.cpp
  IndexBuilder.cpp
  LoopInvariants.cpp
  NarrowDivisions.cpp
  RecordIndexFacts.cpp
  RelaxFunctions.cpp
  RepackOperands.cpp
  SimplifyMasks.cpp
  SkipIdleSelects.cpp
  UseMulticast.cpp
  ZeroUnstored.cpp
  LINK TileAnalysis)
