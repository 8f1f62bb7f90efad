add_unit_tests(CallTest.cpp TensorTest.cpp LINK TileRuntime)
