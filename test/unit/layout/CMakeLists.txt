add_unit_tests(LayoutTest.cpp MLIR LINK TileNvidia)
