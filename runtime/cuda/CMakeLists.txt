add_library(TileCuda STATIC
  CudaDevice.cpp
  Driver.cpp
  GraphMemory.cpp)
target_link_libraries(TileCuda PUBLIC TilePlan PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(TileCuda PRIVATE -O2)
