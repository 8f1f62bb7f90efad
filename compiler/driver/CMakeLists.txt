add_tile_library(TileDriver
  Combinations.cpp
  Compilation.cpp
  Isolation.cpp
  Pipeline.cpp
  Probation.cpp
  Source.cpp
  Targets.cpp
  Variants.cpp
  LINK TileAmd TileAutodiff TileExpand TileFit TileFrontend TileInterpreter TileNvidia TileSearch TileStore TileTransforms TileTriton)
# The cache tells one build from another by this.
target_link_options(TileDriver INTERFACE LINKER:--build-id)
