add_unit_tests(AddressesTest.cpp Rig.cpp MLIR LINK TileCuda TileDriver TileSim)
