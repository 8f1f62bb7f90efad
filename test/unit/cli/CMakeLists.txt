add_unit_tests(BlameTest.cpp CompareTest.cpp IsolationTest.cpp NpyTest.cpp MLIR LINK TileCommands)
