add_library(TileRuntime STATIC
  kernel/Arithmetic.cpp
  kernel/Binder.cpp
  kernel/Call.cpp
  kernel/Extents.cpp
  kernel/Numbers.cpp
  kernel/Signature.cpp
  kernel/TensorMap.cpp
  kernel/TensorView.cpp
  plan/Dispatcher.cpp
  plan/Executable.cpp
  plan/Lifetimes.cpp
  store/Artifact.cpp
  store/Cache.cpp
  store/Envelope.cpp
  store/Files.cpp
  store/Verify.cpp
  support/Fork.cpp
  support/Interrupt.cpp)
# fmt is header-only, so that what we ship needs no libfmt beside it.
target_link_libraries(TileRuntime PRIVATE fmt::fmt-header-only ZLIB::ZLIB)
# A warm call's cost is all here.
target_compile_options(TileRuntime PRIVATE -O3)

add_subdirectory(api)
add_subdirectory(cuda)
add_subdirectory(ranks)
