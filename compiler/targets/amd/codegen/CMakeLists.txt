add_executable(tilec-amdgpu Main.cpp PadHazards.cpp)
target_link_libraries(tilec-amdgpu PRIVATE TileTarget
  LLVMAMDGPUAsmParser LLVMAMDGPUCodeGen LLVMAMDGPUDesc LLVMAMDGPUInfo)
set_target_properties(tilec-amdgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
if(NOT TILEC_SANITIZE)
  target_link_options(tilec-amdgpu PRIVATE -static-libstdc++)
endif()
