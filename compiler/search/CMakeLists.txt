add_tile_library(TileSearch
  Families.cpp
  ModuloSchedule.cpp
  OrderAxes.cpp
  OrderDots.cpp
  Orient.cpp
  Overrides.cpp
  PlanDots.cpp
  PlanLoops.cpp
  PlanOwnRings.cpp
  PlanPipelines.cpp
  PlanPolynomials.cpp
  PlanRings.cpp
  PlanScratch.cpp
  PlanStores.cpp
  ResolveScales.cpp
  Search.cpp
  SizeItems.cpp
  LINK TileCost)
# libstdc++ 12 warns about its own stable_partition.
target_compile_options(TileSearch PRIVATE -Wno-deprecated-declarations)

add_subdirectory(fit)
