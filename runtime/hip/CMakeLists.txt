add_library(TileHip STATIC
  Driver.cpp
  HipDevice.cpp)
target_link_libraries(TileHip PUBLIC TilePlan PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(TileHip PRIVATE -O2)
