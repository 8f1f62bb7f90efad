add_unit_tests(CompareTest.cpp NpyTest.cpp MLIR LINK TileCommands)
