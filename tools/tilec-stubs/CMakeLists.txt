add_executable(tilec-stubs Main.cpp)
target_link_libraries(tilec-stubs PRIVATE TileFrontend)
