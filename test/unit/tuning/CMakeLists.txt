add_unit_tests(ModelTest.cpp TrialsTest.cpp MLIR LINK TileSim TileTuning)
target_compile_definitions(unit-tuning-objects PRIVATE ROOT="${PROJECT_SOURCE_DIR}")
