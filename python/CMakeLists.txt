# The extension of the Python package. pip builds it for the Python that runs
# pip, and a checkout for the one in .deps/python, if that is there.

if(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.deps/python/bin/python3)
  if(TILEC_SANITIZE OR NOT EXISTS ${Python_EXECUTABLE})
    return()
  endif()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(TilePython STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE
  native/Autograd.cpp
  native/Extents.cpp
  native/Framework.cpp
  native/Kernel.cpp
  native/Launch.cpp
  native/Module.cpp
  native/Ranks.cpp
  native/ReadCall.cpp
  native/RunCall.cpp
  native/Xla.cpp)
target_link_libraries(TilePython PRIVATE TileShared)
keep_standard_library_private(TilePython)
target_compile_definitions(TilePython PRIVATE TILEC_VERSION="${PROJECT_VERSION}")
target_compile_options(TilePython PRIVATE -O2)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilec)
set_target_properties(TilePython PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS TilePython LIBRARY DESTINATION . COMPONENT python)
  if(TILEC_WHEEL_TOOLCHAIN)
    include(Notices.cmake)
  endif()
else()
  # With this folder on PYTHONPATH, the package is the checkout's own files.
  file(CONFIGURE OUTPUT ${package}/__init__.py CONTENT [[
__path__.insert(0, "@CMAKE_CURRENT_SOURCE_DIR@/tilec")
with open(f"{__path__[0]}/__init__.py") as _file:
    exec(compile(_file.read(), _file.name, "exec"))
]] @ONLY)
endif()
