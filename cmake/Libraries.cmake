# The two shared libraries. They have the same C interface, and export nothing
# else: a PyTorch process already holds Triton's LLVM.

function(add_shipped_library target name)
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE TileApi ${ARGN})
  target_include_directories(${target} INTERFACE $<INSTALL_INTERFACE:include>)
  set(exports ${CMAKE_CURRENT_LIST_DIR}/Exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  if(NOT TILEC_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS ${exports})
endfunction()

# The first libstdc++ that a process loads is everyone's, and the system's may
# be too old for a PyTorch that is imported next.
function(keep_standard_library_private target)
  if(NOT TILEC_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
  endif()
endfunction()

add_shipped_library(TileShared tilec TileJit TileCommandLine)
keep_standard_library_private(TileShared)
add_dependencies(TileShared tilec-amdgpu)

add_shipped_library(TileRuntimeShared tilec-runtime)
target_sources(TileRuntimeShared PRIVATE ${PROJECT_SOURCE_DIR}/runtime/api/NoCompiler.cpp)
