add_runtime_library(TileStore
  Artifact.cpp
  Cache.cpp
  Envelope.cpp
  Files.cpp
  Verify.cpp
  LINK TilePlan)
target_link_libraries(TileStore PRIVATE ZLIB::ZLIB)
