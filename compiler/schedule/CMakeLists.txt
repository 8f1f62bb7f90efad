add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name TileGPU")

add_tile_library(TileSchedule
  AllocateShared.cpp
  AssignLayouts.cpp
  Buffers.cpp
  ChooseLayouts.cpp
  ChooseSchedule.cpp
  DeferDots.cpp
  DistributeItems.cpp
  EmptyLoops.cpp
  ExpandShapeOps.cpp
  FormBulkStores.cpp
  HostScalars.cpp
  InsertBarriers.cpp
  InsertTurns.cpp
  LoadAhead.cpp
  OverlapInBlock.cpp
  Overrides.cpp
  PipelineMma.cpp
  PlanDots.cpp
  PlanOverlap.cpp
  PlanExchanges.cpp
  PlanRings.cpp
  ProducerView.cpp
  Revisits.cpp
  ScalarSlice.cpp
  SinkPastDots.cpp
  SizeItems.cpp
  SplitRoles.cpp
  StageOperands.cpp
  Tma.cpp
  VersionLoops.cpp
  LINK TileGPUDialect TileTransforms)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileSchedule PRIVATE -Wno-deprecated-declarations)
