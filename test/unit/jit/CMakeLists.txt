add_unit_tests(HostingTest.cpp JitTest.cpp PlainC.c RanksTest.cpp LINK CudaStandIn TileShared)
target_compile_definitions(unit-jit PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
  FIXTURE="${PROJECT_SOURCE_DIR}/test/lit/cli/Inputs/version1.tilebin"
  RANKS_FIXTURE="${PROJECT_SOURCE_DIR}/test/lit/cli/Inputs/version1-ranks.tilebin")
