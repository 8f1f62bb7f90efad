# A room that a warm call passes through, whose cost is all here:
#   add_runtime_library(Name a.cpp b.cpp LINK OtherLibrary)
function(add_runtime_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  # fmt is header-only, so that what we ship needs no libfmt beside it.
  target_link_libraries(${name} PUBLIC ${ARG_LINK} PRIVATE fmt::fmt-header-only)
  target_compile_options(${name} PRIVATE -O3)
endfunction()

add_subdirectory(support)
add_subdirectory(kernel)
add_subdirectory(plan)
add_subdirectory(store)
add_subdirectory(cuda)
add_subdirectory(hip)
add_subdirectory(platforms)
add_subdirectory(ranks)
add_subdirectory(api)
