add_library(TileRuntime STATIC
  Arithmetic.cpp
  Artifact.cpp
  Binder.cpp
  Cache.cpp
  Call.cpp
  Dispatcher.cpp
  Envelope.cpp
  Executable.cpp
  Extents.cpp
  Files.cpp
  Fork.cpp
  Interrupt.cpp
  Lifetimes.cpp
  Numbers.cpp
  Signature.cpp
  TensorMap.cpp
  TensorView.cpp
  Verify.cpp)
# fmt is header-only, so that what we ship needs no libfmt beside it.
target_link_libraries(TileRuntime PRIVATE fmt::fmt-header-only ZLIB::ZLIB)
# A warm call's cost is all here.
target_compile_options(TileRuntime PRIVATE -O3)

add_subdirectory(api)
add_subdirectory(cuda)
add_subdirectory(ranks)
add_subdirectory(sim)
