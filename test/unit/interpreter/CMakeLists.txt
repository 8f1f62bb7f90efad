add_unit_tests(ElementwiseTest.cpp InterpreterTest.cpp MLIR LINK TileInterpreter)
