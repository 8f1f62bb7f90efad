add_unit_tests(ArtifactTest.cpp CallTest.cpp TensorTest.cpp LINK TileFuzzArtifact TileRuntime)
target_compile_definitions(unit-runtime PRIVATE
  FIXTURE="${PROJECT_SOURCE_DIR}/test/lit/cli/Inputs/version1.tilebin")
