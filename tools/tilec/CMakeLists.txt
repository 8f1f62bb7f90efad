# The .npy format alone, for the fuzzer to link.
add_library(TileNpy STATIC Npy.cpp)
target_link_libraries(TileNpy PUBLIC TileRuntime)

add_tile_library(TileCommands
  Bindings.cpp
  Commands.cpp
  Compare.cpp
  Crash.cpp
  Files.cpp
  Memory.cpp
  Views.cpp
  Workload.cpp
  LINK TileCuda TileDriver TileNpy TileSim)

find_package(CLI11 REQUIRED)
add_executable(tilec Main.cpp)
target_link_libraries(tilec PRIVATE CLI11::CLI11 TileCommands)
target_compile_definitions(tilec PRIVATE TILEC_VERSION="${PROJECT_VERSION}")
# Parsing a command line takes no time, and optimising CLI11 takes long.
target_compile_options(tilec PRIVATE -O0)
