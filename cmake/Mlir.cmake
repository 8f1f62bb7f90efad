# Finds LLVM and MLIR, and defines how the libraries that use them are built.

find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "tilec needs LLVM and MLIR 22, but found ${LLVM_PACKAGE_VERSION}")
endif()

# Packaged MLIR archives name the shared libLLVM, which cannot live in one
# process with the static NVPTX back end: both register the same options.
foreach(library IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
  if(needs)
    list(REMOVE_ITEM needs LLVM)
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")
  endif()
endforeach()

# A wheel may not need the system's zstd.
if(TILEC_WHEEL_TOOLCHAIN)
  get_target_property(needs LLVMSupport INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM needs REPLACE libzstd_shared libzstd_static)
  set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${needs}")
endif()

# Parsing MLIR's headers takes most of a file's compile time, so every library
# shares one precompiled copy.
add_library(TileMlir STATIC ${CMAKE_CURRENT_LIST_DIR}/Precompiled.cpp)
target_include_directories(TileMlir SYSTEM PUBLIC
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
target_precompile_headers(TileMlir PRIVATE <cmake/Precompiled.h>)
keep_precompiled_header_out_of_ccache(TileMlir ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)
target_link_libraries(TileMlir PUBLIC
  MLIRAnalysis MLIRArithDialect MLIRArithToLLVM MLIRArithTransforms MLIRControlFlowToLLVM
  MLIRFuncDialect MLIRLLVMDialect MLIRLLVMIRTransforms MLIRMathDialect MLIRNVVMDialect
  MLIRParser MLIRPass MLIRReconcileUnrealizedCasts MLIRSCFDialect MLIRSCFToControlFlow
  MLIRSCFTransforms MLIRTransforms MLIRUBDialect MLIRUBToLLVM
  MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
  MLIRNVVMToLLVMIRTranslation MLIRTargetLLVMIRExport
  LLVMCore LLVMFrontendOpenMP LLVMIRReader LLVMLinker LLVMNVPTXCodeGen LLVMNVPTXDesc
  LLVMNVPTXInfo LLVMPasses LLVMSupport)

# A library that uses MLIR: add_tile_library(Name a.cpp b.cpp LINK OtherLibrary)
function(add_tile_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} TileMlir)
  target_precompile_headers(${name} REUSE_FROM TileMlir)
  add_dependencies(${name} TileGenerated)
endfunction()

# Runs mlir-tblgen on `source` for each OUTPUT=FLAG pair. The outputs are
# included by their folder's path in the source tree.
add_custom_target(TileGenerated)
function(add_tile_tablegen source)
  cmake_parse_arguments(ARG "" "DIALECT" "" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(folder ${PROJECT_BINARY_DIR}/generated/${folder})
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE options)
  if(ARG_DIALECT)
    list(APPEND options -dialect=${ARG_DIALECT} -attrdefs-dialect=${ARG_DIALECT}
      -typedefs-dialect=${ARG_DIALECT})
  endif()
  foreach(pair IN LISTS ARG_UNPARSED_ARGUMENTS)
    string(REGEX MATCH "^([^=]+)=(.+)$" _ ${pair})
    set(output ${folder}/${CMAKE_MATCH_1})
    separate_arguments(flags UNIX_COMMAND ${CMAKE_MATCH_2})
    add_custom_command(OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} ${options} -I${PROJECT_SOURCE_DIR}
        ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${output} -d ${output}.d
      DEPENDS ${source} DEPFILE ${output}.d)
    list(APPEND outputs ${output})
  endforeach()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${outputs})
  add_dependencies(TileGenerated ${name})
endfunction()
