# Objects, so that a shared library keeps the functions that nothing in it calls.
add_library(TileApi OBJECT
  Arguments.cpp
  CApi.cpp
  RanksApi.cpp
  StoredKernel.cpp)
target_link_libraries(TileApi PUBLIC TilePlatforms TileRanks TileStore PRIVATE fmt::fmt-header-only)
target_compile_options(TileApi PRIVATE -O3)
