# find_package(tilec [COMPONENTS runtime jit]) defines:
#
#   tilec::runtime  the library that runs .tilebin files
#   tilec::jit      the library that also compiles source
#   tilec::tilec    the command, which comes with tilec::jit

foreach(_tilec_part runtime jit)
  include(${CMAKE_CURRENT_LIST_DIR}/tilec-${_tilec_part}.cmake OPTIONAL)
endforeach()

foreach(_tilec_part IN LISTS tilec_FIND_COMPONENTS)
  if(TARGET tilec::${_tilec_part})
    set(tilec_${_tilec_part}_FOUND TRUE)
  elseif(tilec_FIND_REQUIRED_${_tilec_part})
    set(tilec_FOUND FALSE)
    set(tilec_NOT_FOUND_MESSAGE "this installation of tilec lacks '${_tilec_part}'")
  endif()
endforeach()
unset(_tilec_part)
