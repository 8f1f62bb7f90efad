add_tile_library(TileHost
  PlanBuilder.cpp
  ScalarOps.cpp
  TranslateHost.cpp
  LINK TileGPUDialect TilePlan)
