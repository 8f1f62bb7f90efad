add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Tile")

add_tile_library(TileTransforms
  CanonicalizeDots.cpp
  CanonicalizeIndices.cpp
  Coverage.cpp
  DeferAsserts.cpp
  DropUnitAxes.cpp
  ExpandSorts.cpp
  FormSpans.cpp
  FormTables.cpp
  FuseAccumulators.cpp
  HoistLoads.cpp
  IndexBuilder.cpp
  LoopInvariants.cpp
  NarrowDivisions.cpp
  RecordIndexFacts.cpp
  ReduceBeforeReshape.cpp
  RelaxFunctions.cpp
  RepackOperands.cpp
  ResolveMeanings.cpp
  SimplifyMasks.cpp
  SkipIdleSelects.cpp
  SplitSums.cpp
  UseMulticast.cpp
  WidenOperands.cpp
  ZeroUnstored.cpp
  LINK TileAnalysis)
