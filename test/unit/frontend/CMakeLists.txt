add_unit_tests(ProgramTest.cpp MLIR LINK TileFrontend)
