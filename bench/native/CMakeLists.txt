add_executable(bench-launch Launch.cpp)
target_link_libraries(bench-launch PRIVATE TileCuda TileStore TileRuntimeShared)
target_compile_options(bench-launch PRIVATE -O2)
