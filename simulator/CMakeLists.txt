add_library(TileSim STATIC
  AsyncQueue.cpp
  Clock.cpp
  Cluster.cpp
  FloatFormat.cpp
  GlobalMemory.cpp
  Launch.cpp
  Machine.cpp
  MemoryPort.cpp
  Node.cpp
  Printing.cpp
  Shadow.cpp
  Simulator.cpp
  Targets.cpp
  TensorMaps.cpp
  Text.cpp
  Warp.cpp
  ZeroedBuffer.cpp
  instructions/Approximation.cpp
  instructions/Barrier.cpp
  instructions/BulkCopy.cpp
  instructions/Collective.cpp
  instructions/Control.cpp
  instructions/Conversion.cpp
  instructions/Copy.cpp
  instructions/Decoder.cpp
  instructions/Descriptor.cpp
  instructions/Float.cpp
  instructions/Integer.cpp
  instructions/Lanewise.cpp
  instructions/LaunchControl.cpp
  instructions/Library.cpp
  instructions/MBarrier.cpp
  instructions/Memory.cpp
  instructions/MemoryOrder.cpp
  instructions/Mma.cpp
  instructions/Move.cpp
  instructions/Multimem.cpp
  instructions/Product.cpp
  instructions/Reduction.cpp
  instructions/SpecialFunctions.cpp
  instructions/TensorMemory.cpp
  instructions/TensorMma.cpp
  instructions/TensorPort.cpp
  instructions/Wgmma.cpp
  ptx/Flow.cpp
  ptx/Linker.cpp
  ptx/Parser.cpp
  ptx/Syntax.cpp)
# Instructions round as PTX says, so the host compiler must not fuse their steps.
target_compile_options(TileSim PRIVATE -O2 -ffp-contract=off -fno-math-errno)
target_link_libraries(TileSim PUBLIC TilePlan)
target_include_directories(TileSim SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
set(precompiled
  <algorithm> <chrono> <cmath> <deque> <functional> <map> <memory> <optional> <span> <string>
  <unordered_map> <vector> <fmt/core.h>)
target_precompile_headers(TileSim PRIVATE ${precompiled})
name_precompiled_header_for_ccache(TileSim "${precompiled} ${fmt_VERSION}")
set_source_files_properties(Text.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_PRECOMPILE_HEADERS ON)
add_subdirectory(amd)
