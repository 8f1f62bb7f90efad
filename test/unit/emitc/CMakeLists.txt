# The same kernels as C and as a .tilebin.
set(compile ${CMAKE_COMMAND} -E env TILEC_CACHE_LIMIT= TILEC_CACHE_DIR=cache
  $<TARGET_FILE:tilec> ${CMAKE_CURRENT_SOURCE_DIR}/kernels.tile T=f16)
add_custom_command(OUTPUT kernels.c kernels.h kernels.tilebin
  COMMAND ${compile} --emit c -o kernels.c
  COMMAND ${compile} --kernel matmul,mix,relay,narrow,rows,many
  COMMAND ${CMAKE_COMMAND} -E rm -rf cache
  DEPENDS tilec TileShared kernels.tile)

add_unit_tests(CallsTest.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernels.c
  LINK CudaStandIn TileRuntimeShared)
target_include_directories(unit-emitc SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(unit-emitc PRIVATE TILEBIN="${CMAKE_CURRENT_BINARY_DIR}/kernels.tilebin")
if(TILEC_SANITIZE)
  # Emitted C declares the driver's structs under names of its own.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/kernels.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=function)
endif()
