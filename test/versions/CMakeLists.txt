# The package's extension for another Python, on the libtilec.so that is already in TILEC_BUILD.

cmake_minimum_required(VERSION 3.25)
load_cache(${TILEC_BUILD} READ_WITH_PREFIX main_
  CMAKE_CXX_COMPILER CMAKE_HOME_DIRECTORY CMAKE_PREFIX_PATH CMAKE_PROJECT_VERSION)
set(CMAKE_CXX_COMPILER ${main_CMAKE_CXX_COMPILER})
set(root ${main_CMAKE_HOME_DIRECTORY})
project(TileExtension LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED PATHS ${Python_SITELIB}/nanobind/cmake)
find_path(dlpack dlpack/dlpack.h HINTS ${main_CMAKE_PREFIX_PATH} PATH_SUFFIXES include REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS ${root}/python/native/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_compile_features(_native PRIVATE cxx_std_20)
target_compile_definitions(_native PRIVATE TILEC_VERSION="${main_CMAKE_PROJECT_VERSION}")
target_include_directories(_native PRIVATE ${root} ${root}/include)
target_compile_options(_native PRIVATE -idirafter ${dlpack})
target_link_libraries(_native PRIVATE ${TILEC_BUILD}/lib/libtilec.so)
target_link_options(_native PRIVATE -static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY tilec)
configure_file(${TILEC_BUILD}/python/tilec/__init__.py tilec/__init__.py COPYONLY)
