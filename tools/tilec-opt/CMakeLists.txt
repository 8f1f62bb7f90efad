add_executable(tilec-opt Main.cpp)
target_link_libraries(tilec-opt PRIVATE MLIROptLib TileDriver)
