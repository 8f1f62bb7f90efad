# Compiles through ccache where it is installed. Paths are made relative, so
# that every checkout on a machine shares one cache.

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1 CCACHE_PCH_EXTSUM=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${CCACHE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # CMake also names the header itself, by a path that ccache keeps absolute.
    set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  endif()
endif()

# A precompiled header holds its checkout's absolute paths. So `description`,
# which must change when its contents do, stands for it in its users' keys.
function(name_precompiled_header_for_ccache target description)
  file(CONFIGURE CONTENT "${description}"
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum)
endfunction()

# For a target that only precompiles `header`.
function(keep_precompiled_header_out_of_ccache target header)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(SHA256 ${header} checksum)
  name_precompiled_header_for_ccache(${target} "${checksum} ${LLVM_PACKAGE_VERSION}")
endfunction()
