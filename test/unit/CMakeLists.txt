find_package(GTest REQUIRED)
# Before glibc 2.34 GoogleTest compiles its users with -pthread, which the precompiled header was built without.
set_target_properties(Threads::Threads PROPERTIES INTERFACE_COMPILE_OPTIONS "")

# The tests in this folder, as the program build/unit/<folder>, which the target
# unit-<folder> builds. MLIR gives them the precompiled header.
#   add_unit_tests(a.cpp b.cpp [MLIR] LINK Library)
function(add_unit_tests)
  cmake_parse_arguments(ARG "MLIR" "" "LINK" ${ARGN})
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(target unit-${area})
  if(ARG_MLIR)
    # An executable's flags differ from those that the header was built with.
    add_library(${target}-objects OBJECT ${ARG_UNPARSED_ARGUMENTS})
    target_link_libraries(${target}-objects PUBLIC ${ARG_LINK} TileMlir GTest::gtest)
    target_precompile_headers(${target}-objects REUSE_FROM TileMlir)
    add_dependencies(${target}-objects TileGenerated)
    add_executable(${target})
    target_link_libraries(${target} PRIVATE ${target}-objects)
  else()
    add_executable(${target} ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${target} PRIVATE ${ARG_LINK} GTest::gtest_main)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${area} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
endfunction()

file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(area IN LISTS areas)
  get_filename_component(folder ${area} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
