add_tile_library(TileLower
  AllRanks.cpp
  Atomics.cpp
  Backend.cpp
  Batches.cpp
  ControlFlow.cpp
  Conversions.cpp
  Debugging.cpp
  Elementwise.cpp
  Emitter.cpp
  Exchanges.cpp
  Exponentials.cpp
  Fma.cpp
  Functions.cpp
  GlobalAccess.cpp
  GlobalTile.cpp
  Indices.cpp
  LowerToThreads.cpp
  Lowering.cpp
  Pairs.cpp
  Prefetch.cpp
  Reductions.cpp
  Runs.cpp
  Shapes.cpp
  SharedAccess.cpp
  SharedLoads.cpp
  SharedTile.cpp
  Stretches.cpp
  ThreadBuilder.cpp
  Thresholds.cpp
  LINK TileTarget)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileLower PRIVATE -Wno-deprecated-declarations)
