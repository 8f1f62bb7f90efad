add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Tile")

add_tile_library(TileTransforms
  CanonicalizeDots.cpp
  CanonicalizeIndices.cpp
  Coverage.cpp
  CombineAtomics.cpp
  DeferAsserts.cpp
  DropUnitAxes.cpp
  ExpandSorts.cpp
  FormSpans.cpp
  FormTables.cpp
  FuseAccumulators.cpp
  HoistLoads.cpp
  IndexBuilder.cpp
  LoopInvariants.cpp
  JoinInterleaved.cpp
  NarrowDivisions.cpp
  RecordIndexFacts.cpp
  ReduceBeforeReshape.cpp
  RelaxFunctions.cpp
  RepackOperands.cpp
  Resize.cpp
  ResizeTiles.cpp
  ResolveMeanings.cpp
  RunningSelection.cpp
  SimplifyMasks.cpp
  SkipIdleSelects.cpp
  SplitSums.cpp
  SpreadSums.cpp
  UseMulticast.cpp
  WidenOperands.cpp
  ZeroUnstored.cpp
  LINK TileAnalysis)
