file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/stdlib/*.tile)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
set(entries "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"tile(${text})tile\"},\n")
endforeach()
configure_file(StandardLibrary.cpp.in StandardLibrary.cpp @ONLY)

add_tile_library(TileFrontend
  Access.cpp
  Arithmetic.cpp
  Attempt.cpp
  Bindings.cpp
  Builtins.cpp
  Calls.cpp
  Check.cpp
  Constants.cpp
  Division.cpp
  Dot.cpp
  Emitter.cpp
  Expressions.cpp
  Flow.cpp
  Frontend.cpp
  Funnel.cpp
  Glossary.cpp
  Gradients.cpp
  Grids.cpp
  Habits.cpp
  HostViews.cpp
  Join.cpp
  KernelCalls.cpp
  Kernels.cpp
  Lists.cpp
  LoopBuilder.cpp
  Loops.cpp
  LostStores.cpp
  ModuleSet.cpp
  Object.cpp
  Packing.cpp
  Rearrange.cpp
  Render.cpp
  Signatures.cpp
  Statements.cpp
  Tiles.cpp
  Types.cpp
  Untyped.cpp
  ViewBuilder.cpp
  builtins/Combining.cpp
  builtins/Elementwise.cpp
  builtins/Memory.cpp
  builtins/Overlap.cpp
  builtins/Ptx.cpp
  builtins/Reductions.cpp
  builtins/Scalars.cpp
  builtins/Scans.cpp
  builtins/Shapes.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/StandardLibrary.cpp
  LINK DiffDialect TileDialect TileKernel TileSyntax)
