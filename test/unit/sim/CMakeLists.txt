add_library(TileSimProbes STATIC
  Snippet.cpp
  probes/ArithmeticProbes.cpp
  probes/CopyProbes.cpp
  probes/MatrixProbes.cpp
  probes/Probes.cpp)
target_link_libraries(TileSimProbes PUBLIC TileSim)
target_compile_options(TileSimProbes PUBLIC -Wno-missing-field-initializers)

add_executable(sim-probes probes/Main.cpp)
target_link_libraries(sim-probes PRIVATE TileSimProbes TileCuda)
set_target_properties(sim-probes PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/probes)

add_unit_tests(
  AsyncTest.cpp
  ExecutionTest.cpp
  Expect.cpp
  ProbeTest.cpp
  RaceTest.cpp
  ReportTest.cpp
  TensorMemoryTest.cpp
  LINK TileSimProbes GTest::gmock)
# Nothing here runs long enough to repay optimising it.
target_compile_options(unit-sim PRIVATE -O0)
target_compile_definitions(unit-sim PRIVATE
  TILEC_PROBE_RECORD="${CMAKE_CURRENT_SOURCE_DIR}/probes/hopper.txt")
