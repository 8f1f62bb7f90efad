add_unit_tests(
  ArithmeticTest.cpp
  HazardTest.cpp
  HostTest.cpp
  LaneTest.cpp
  LaunchTest.cpp
  MemoryTest.cpp
  MfmaTest.cpp
  OrderTest.cpp
  Snippet.cpp
  LINK TileSim)
# Nothing here runs long enough to repay optimising it.
target_compile_options(unit-amd PRIVATE -O0 -Wno-missing-field-initializers)
