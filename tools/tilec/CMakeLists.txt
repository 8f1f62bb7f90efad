# The .npy format alone, for the fuzzer to link.
add_library(TileNpy STATIC Npy.cpp)
target_link_libraries(TileNpy PUBLIC TileKernel)

add_tile_library(TileCommands
  Bindings.cpp
  CacheCommands.cpp
  Commands.cpp
  Compare.cpp
  Compile.cpp
  Crash.cpp
  Devices.cpp
  Doctor.cpp
  Explain.cpp
  Files.cpp
  Memory.cpp
  Python.cpp
  Ranks.cpp
  Session.cpp
  Views.cpp
  Workload.cpp
  lsp/Completion.cpp
  lsp/Definitions.cpp
  lsp/Diagnostics.cpp
  lsp/Document.cpp
  lsp/Excerpt.cpp
  lsp/Hints.cpp
  lsp/Hover.cpp
  lsp/Job.cpp
  lsp/Navigation.cpp
  lsp/PythonKernels.cpp
  lsp/PythonScopes.cpp
  lsp/Sample.cpp
  lsp/Server.cpp
  lsp/Workspace.cpp
  LINK LLVMSupportLSP TileC TileExplain TileNpy TilePlatforms TileSim)
set_source_files_properties(Doctor.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEC_VERSION="${PROJECT_VERSION}")

find_package(CLI11 REQUIRED)
add_library(TileCommandLine OBJECT CommandLine.cpp)
target_link_libraries(TileCommandLine PRIVATE CLI11::CLI11 TileCommands)
target_compile_definitions(TileCommandLine PRIVATE TILEC_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes long. A release waits, as the linker may keep this file's copy of a template.
target_compile_options(TileCommandLine PRIVATE $<$<NOT:$<CONFIG:Release>>:-O0>)

add_executable(tilec Main.cpp)
target_link_libraries(tilec PRIVATE TileShared)
# A copy of the two files in one folder works too.
set_target_properties(tilec PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN")
