add_unit_tests(CompareTest.cpp IsolationTest.cpp NpyTest.cpp MLIR LINK TileCommands)
