add_library(TileSim STATIC Simulator.cpp)
target_compile_options(TileSim PRIVATE -O2)
target_link_libraries(TileSim PRIVATE fmt::fmt)
