# A program that links this finds it when it opens HIP. Others find it through
# LD_LIBRARY_PATH.
add_library(HipStandIn SHARED StandIn.cpp StandInModule.cpp)
target_link_libraries(HipStandIn PRIVATE TileSim TileStore)
set_target_properties(HipStandIn PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 7 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/hip-stand-in)

add_unit_tests(CallsTest.cpp HipDeviceTest.cpp LINK HipStandIn TileHip TileStore TileRuntimeShared)

# `make test-peers` installs Triton, whose wheel has the headers.
find_path(HIP_HEADERS hip/hip_runtime_api.h NO_CACHE
  HINTS ${PROJECT_BINARY_DIR}/triton/triton/backends/amd ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include
  NO_CMAKE_SYSTEM_PATH)
if(HIP_HEADERS)
  target_sources(unit-hip PRIVATE DeclarationsTest.cpp)
  target_include_directories(unit-hip SYSTEM PRIVATE ${HIP_HEADERS})
endif()
