set(support "")
foreach(file support/Numbers.c support/Arguments.c support/Driver.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND support "${text}\n")
endforeach()
configure_file(Support.cpp.in Support.cpp @ONLY)

add_library(TileC STATIC
  EmitC.cpp
  EmitVariant.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Support.cpp)
target_link_libraries(TileC PRIVATE TileCuda fmt::fmt-header-only)
