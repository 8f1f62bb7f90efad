add_unit_tests(ArtifactTest.cpp CallTest.cpp TensorTest.cpp LINK TileFuzzArtifact TileStore)
target_compile_definitions(unit-runtime PRIVATE
  FIXTURES="${PROJECT_SOURCE_DIR}/test/lit/cli/Inputs")
