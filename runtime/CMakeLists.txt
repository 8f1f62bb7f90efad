add_library(TileRuntime STATIC
  Arithmetic.cpp
  Call.cpp
  Executable.cpp
  Numbers.cpp
  Signature.cpp
  TensorMap.cpp
  TensorView.cpp)
# Header-only, so that what we ship needs no libfmt beside it.
target_link_libraries(TileRuntime PRIVATE fmt::fmt-header-only)
# A warm call's cost is all here.
target_compile_options(TileRuntime PRIVATE -O3)

add_subdirectory(cuda)
add_subdirectory(sim)
