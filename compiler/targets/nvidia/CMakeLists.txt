add_tile_tablegen(Passes.td "Passes.h.inc=-gen-pass-decls -name Nvidia")
add_tile_tablegen(Attrs.td DIALECT nvidia
  NvidiaDialect.h.inc=-gen-dialect-decls NvidiaDialect.cpp.inc=-gen-dialect-defs
  NvidiaAttrs.h.inc=-gen-attrdef-decls NvidiaAttrs.cpp.inc=-gen-attrdef-defs)

add_tile_library(TileNvidia
  AllRanks.cpp
  Atomics.cpp
  Attrs.cpp
  BulkCopies.cpp
  Conversions.cpp
  Debugging.cpp
  Elementwise.cpp
  Exchanges.cpp
  Fragments.cpp
  Functions.cpp
  GlobalAccess.cpp
  GlobalTile.cpp
  Gpu.cpp
  HeadStart.cpp
  Indices.cpp
  LowerToThreads.cpp
  Lowering.cpp
  Machines.cpp
  Mma.cpp
  OfferCopies.cpp
  OfferMmas.cpp
  Prefetch.cpp
  Reductions.cpp
  Rings.cpp
  SharedTile.cpp
  Stretches.cpp
  ThreadBuilder.cpp
  Thresholds.cpp
  Turns.cpp
  Waits.cpp
  Wgmma.cpp
  LINK TilePtx TileTarget)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileNvidia PRIVATE -Wno-deprecated-declarations)
