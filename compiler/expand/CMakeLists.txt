add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name TileGPU")

add_tile_library(TileExpand
  AllocateShared.cpp
  AssignLayouts.cpp
  Buffers.cpp
  ChooseLayouts.cpp
  DistributeItems.cpp
  EmptyLoops.cpp
  ExpandShapeOps.cpp
  FormBulkStores.cpp
  HostScalars.cpp
  InsertBarriers.cpp
  IssueMmas.cpp
  LoadAhead.cpp
  OverlapInBlock.cpp
  PingPong.cpp
  PipelineLoops.cpp
  PlanExchanges.cpp
  Rotation.cpp
  SinkPastDots.cpp
  SplitRoles.cpp
  StageOperands.cpp
  TensorMaps.cpp
  VerifyPrograms.cpp
  VersionLoops.cpp
  LINK TileSchedule)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileExpand PRIVATE -Wno-deprecated-declarations)
