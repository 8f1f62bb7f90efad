# `make fuzz` runs each fuzzer for FUZZ_SECONDS. They are always compiled, so
# that they cannot rot, and linked only in a build with sanitizers.
add_library(TileFuzzArtifact STATIC Artifact.cpp)
target_link_libraries(TileFuzzArtifact PUBLIC TileStore)
add_tile_library(TileFuzzNpy Npy.cpp LINK TileNpy)
add_tile_library(TileFuzzSource Source.cpp LINK TileFrontend)
if(NOT TILEC_SANITIZE)
  return()
endif()

add_custom_target(fuzz)
function(add_fuzzer name library bytes)
  add_executable(fuzz-${name} $<TARGET_OBJECTS:${library}>)
  target_link_libraries(fuzz-${name} PRIVATE ${library})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_target(run-fuzz-${name} USES_TERMINAL
    COMMAND ${TILEC_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/seed.py ${name} ${corpus}
    COMMAND fuzz-${name} -max_total_time=$$FUZZ_SECONDS -max_len=${bytes} -timeout=60 ${corpus})
  add_dependencies(fuzz run-fuzz-${name})
endfunction()

add_fuzzer(tilebin TileFuzzArtifact 8192)
add_fuzzer(npy TileFuzzNpy 2048)
add_fuzzer(source TileFuzzSource 2048)
