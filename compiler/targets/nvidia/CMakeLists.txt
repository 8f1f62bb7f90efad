add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Nvidia")

add_tile_library(TileNvidia
  AllRanks.cpp
  Atomics.cpp
  BulkCopies.cpp
  Conversions.cpp
  Debugging.cpp
  Elementwise.cpp
  Exchanges.cpp
  Functions.cpp
  GlobalAccess.cpp
  GlobalTile.cpp
  HeadStart.cpp
  Indices.cpp
  LowerToThreads.cpp
  Lowering.cpp
  Mma.cpp
  Pipeline.cpp
  Prefetch.cpp
  Reductions.cpp
  Rings.cpp
  SharedTile.cpp
  ThreadBuilder.cpp
  Thresholds.cpp
  Turns.cpp
  Waits.cpp
  Wgmma.cpp
  LINK TileSchedule)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileNvidia PRIVATE -Wno-deprecated-declarations)
