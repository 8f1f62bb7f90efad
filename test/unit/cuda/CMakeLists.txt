# A program that links this finds it when it opens the driver. Others find it
# through LD_LIBRARY_PATH.
add_library(CudaStandIn SHARED StandIn.cpp StandInSharing.cpp)
set_target_properties(CudaStandIn PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)

add_unit_tests(CudaDeviceTest.cpp LINK CudaStandIn TileCuda)

find_path(CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_sources(unit-cuda PRIVATE DeclarationsTest.cpp)
  target_include_directories(unit-cuda SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
