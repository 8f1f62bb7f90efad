add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Fit")

add_tile_library(TileFit
  FitIssues.cpp
  FitMemory.cpp
  FitStores.cpp
  LINK TileSchedule)
