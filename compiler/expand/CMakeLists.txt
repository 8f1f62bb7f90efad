add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name TileGPU")

add_tile_library(TileExpand
  AllocateShared.cpp
  AssignLayouts.cpp
  Buffers.cpp
  ChooseLayouts.cpp
  ClaimItems.cpp
  DeferReductions.cpp
  DistributeItems.cpp
  EmptyLoops.cpp
  ExpandShapeOps.cpp
  FillRings.cpp
  FormBulkStores.cpp
  HostScalars.cpp
  InsertBarriers.cpp
  InsertWaits.cpp
  IssueMmas.cpp
  LayoutGroup.cpp
  LoadAhead.cpp
  MergeReductions.cpp
  PingPong.cpp
  PipelineLoops.cpp
  PlaceSums.cpp
  Rotation.cpp
  SinkPastDots.cpp
  SplitIssuer.cpp
  SplitRoles.cpp
  StageOperands.cpp
  TensorMaps.cpp
  VerifyPrograms.cpp
  VersionLoops.cpp
  LINK TileSchedule)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileExpand PRIVATE -Wno-deprecated-declarations)
