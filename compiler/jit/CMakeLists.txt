add_tile_library(TileJit
  CApi.cpp
  JitKernel.cpp
  LINK TileCuda TileDriver)

# Exports the C interface and nothing else: a PyTorch process already holds
# Triton's LLVM.
add_library(TileShared SHARED $<TARGET_OBJECTS:TileJit>)
target_link_libraries(TileShared PRIVATE TileCuda TileDriver)
target_link_options(TileShared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(TileShared PROPERTIES
  OUTPUT_NAME tilec LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
