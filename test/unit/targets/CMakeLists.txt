add_unit_tests(HostTest.cpp NumbersTest.cpp PtxTest.cpp MLIR LINK TileHost TileInterpreter TilePtx)
