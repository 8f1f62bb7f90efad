# The first settings of a build that pip runs. It finds the LLVM that tools/setup.sh installs, or an
# active conda environment's, and sets the flags of CMakePresets.json.

set(prefixes ${CMAKE_CURRENT_LIST_DIR}/../.deps/conda /usr/lib/llvm-22 $ENV{CONDA_PREFIX})
if(DEFINED ENV{TILEC_LLVM})
  set(prefixes $ENV{TILEC_LLVM})
endif()
foreach(prefix IN LISTS prefixes)
  cmake_path(NORMAL_PATH prefix)
  if(EXISTS ${prefix}/lib/cmake/mlir/MLIRConfig.cmake AND EXISTS ${prefix}/bin/clang++)
    set(llvm ${prefix})
    break()
  endif()
endforeach()
if(NOT llvm)
  list(JOIN prefixes ", " prefixes)
  message(FATAL_ERROR
    "Building tilec needs LLVM, MLIR and clang 22, which are not in ${prefixes}. Install them with\n"
    "  apt install clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools libcli11-dev libdlpack-dev"
    " libfmt-dev libzstd-dev zlib1g-dev python3-dev\n"
    "or, in the active conda environment, with\n"
    "  conda install -c conda-forge clangxx=22 lld=22 llvmdev=22 mlir=22 cli11 dlpack fmt libxml2-devel zlib zstd\n"
    "or set TILEC_LLVM to the folder that holds them. A wheel that is already built needs none of these.")
endif()

if(llvm STREQUAL /usr/lib/llvm-22)
  set(CMAKE_C_COMPILER clang-22 CACHE STRING "")
  set(CMAKE_CXX_COMPILER clang++-22 CACHE STRING "")
else()
  set(CMAKE_C_COMPILER ${llvm}/bin/clang CACHE STRING "")
  set(CMAKE_CXX_COMPILER ${llvm}/bin/clang++ CACHE STRING "")
  set(CMAKE_PREFIX_PATH ${llvm} CACHE STRING "")
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON CACHE BOOL "")
endif()
set(LLVM_DIR ${llvm}/lib/cmake/llvm CACHE PATH "")
set(MLIR_DIR ${llvm}/lib/cmake/mlir CACHE PATH "")
set(CMAKE_CXX_FLAGS -O1 CACHE STRING "")
set(CMAKE_EXE_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
set(CMAKE_SHARED_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "")
