add_executable(bench-fit-rates Fit.cpp)
target_link_libraries(bench-fit-rates PRIVATE TileCommands)
