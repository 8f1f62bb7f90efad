# The loops over elements use no MLIR, so they can do without the precompiled
# header and the optimisation level that it fixes.
add_library(TileInterpreterNative STATIC
  native/Dot.cpp
  native/Elementwise.cpp
  native/Numbers.cpp
  native/Places.cpp
  native/Rearrange.cpp)
target_compile_options(TileInterpreterNative PRIVATE -O3 -ffp-contract=off -fno-math-errno)

add_tile_library(TileInterpreter
  ComputeOps.cpp
  Interpreter.cpp
  KernelOps.cpp
  MemoryOps.cpp
  Ranks.cpp
  ShapeOps.cpp
  Translator.cpp
  LINK TileDialect TileInterpreterNative TileKernel TileSupport)
