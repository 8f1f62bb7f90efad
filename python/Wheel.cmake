# The first settings of a build that pip runs. It uses no compiler, header or library of the machine,
# so that the result runs wherever glibc is 2.28 or later.

function(fetch result)
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/../tools/fetch.sh ${ARGN}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

function(force name)
  set(${name} "${ARGN}" CACHE STRING "" FORCE)
endfunction()

fetch(toolchain toolchain)
file(GLOB sysroot ${toolchain}/*-conda-linux-gnu/sysroot)
force(TILEC_WHEEL_TOOLCHAIN ${toolchain})
force(CMAKE_SYSROOT ${sysroot})
force(CMAKE_C_COMPILER ${toolchain}/bin/clang)
force(CMAKE_CXX_COMPILER ${toolchain}/bin/clang++)
force(CMAKE_PREFIX_PATH ${toolchain})
force(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
force(CCACHE ${toolchain}/bin/ccache)
force(LLVM_DIR ${toolchain}/lib/cmake/llvm)
force(MLIR_DIR ${toolchain}/lib/cmake/mlir)
force(ZLIB_USE_STATIC_LIBS ON)

# conda-forge's configuration of clang would put the toolchain's folder on the run path.
force(CMAKE_C_FLAGS --no-default-config)
force(CMAKE_CXX_FLAGS --no-default-config)
# Without NDEBUG: a fault in the compiler must stop it, and never give a wrong kernel.
force(CMAKE_CXX_FLAGS_RELEASE -O3)
foreach(kind EXE MODULE SHARED)
  force(CMAKE_${kind}_LINKER_FLAGS "-fuse-ld=lld -static-libstdc++")
endforeach()

# A system's Python may have no headers, or ones that need the rest of /usr/include.
execute_process(COMMAND ${Python_EXECUTABLE} -c
  "import sys; print('%d.%d' % sys.version_info[:2] + 't' * ('t' in sys.abiflags))"
  OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
fetch(python python ${version})
force(Python_INCLUDE_DIR ${python}/include/python${version})
