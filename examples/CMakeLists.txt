add_executable(example-jit Jit.cpp)
target_link_libraries(example-jit PRIVATE TileShared)
set_target_properties(example-jit PROPERTIES
  OUTPUT_NAME jit RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
