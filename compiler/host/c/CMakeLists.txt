# Sets `variable` to the text of the files, without what only this project's build needs.
function(read_support variable)
  set(support "")
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(REGEX REPLACE "(#include \"|/\\* NOLINT)[^\n]*\n+" "" text "${text}")
    string(APPEND support "${text}\n")
  endforeach()
  set(${variable} "${support}" PARENT_SCOPE)
endfunction()

set(shared ${PROJECT_SOURCE_DIR}/runtime/kernel/c)
read_support(common ${shared}/Numbers.h ${shared}/Tensors.h support/Arguments.c support/Lists.c
  support/Steps.c)
configure_file(Support.cpp.in Support.cpp @ONLY)

add_library(TileC STATIC
  EmitC.cpp
  EmitVariant.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Support.cpp)
target_link_libraries(TileC PRIVATE TileStore fmt::fmt-header-only)
