set(support "")
set(shared ${PROJECT_SOURCE_DIR}/runtime/kernel/c)
foreach(file ${shared}/Numbers.h ${shared}/Tensors.h ${shared}/TensorMaps.h support/Arguments.c support/Driver.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "(#include \"|/\\* NOLINT)[^\n]*\n+" "" text "${text}")
  string(APPEND support "${text}\n")
endforeach()
configure_file(Support.cpp.in Support.cpp @ONLY)

add_library(TileC STATIC
  EmitC.cpp
  EmitVariant.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Support.cpp)
target_link_libraries(TileC PRIVATE TileStore fmt::fmt-header-only)
