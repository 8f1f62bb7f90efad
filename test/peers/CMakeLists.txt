add_executable(sim-launch Launch.cpp)
target_link_libraries(sim-launch PRIVATE TileSim)
