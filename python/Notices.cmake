# Puts the licences of all that a wheel's binaries hold into its metadata, from the packages that built them.

function(install_notice name)
  install(FILES ${ARGN} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name} COMPONENT notices)
endfunction()

foreach(package cli11 dlpack fmt llvmdev mlir zlib zstd)
  file(GLOB record ${TILEC_WHEEL_TOOLCHAIN}/conda-meta/${package}-[0-9]*.json)
  file(READ ${record} record)
  string(JSON folder GET "${record}" extracted_package_dir)
  file(GLOB_RECURSE files ${folder}/info/licenses/*)
  if(NOT files)
    message(FATAL_ERROR "${folder} has no licence; delete ${TILEC_WHEEL_TOOLCHAIN} and try again")
  endif()
  string(REGEX REPLACE "dev$" "" name ${package})
  install_notice(${name} ${files})
endforeach()
install_notice(llvm/Support ${TILEC_WHEEL_TOOLCHAIN}/include/llvm/Support/LICENSE.TXT)
install_notice(libstdc++ ${TILEC_WHEEL_TOOLCHAIN}/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION)

file(GLOB licence ${NB_DIR}-*.dist-info/licenses/LICENSE)
install_notice(nanobind ${licence})

# nanobind ships robin-map without its licence file, but each header starts with the text.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" end)
string(SUBSTRING "${header}" 0 ${end} licence)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map/LICENSE "${licence}")
install_notice(robin-map ${CMAKE_CURRENT_BINARY_DIR}/robin-map/LICENSE)
