add_tile_tablegen(Attrs.td DIALECT amd
  AmdDialect.h.inc=-gen-dialect-decls AmdDialect.cpp.inc=-gen-dialect-defs
  AmdAttrs.h.inc=-gen-attrdef-decls AmdAttrs.cpp.inc=-gen-attrdef-defs)

read_support(support ${PROJECT_SOURCE_DIR}/runtime/hip/c/Library.h c/Hip.c)
configure_file(c/Driver.cpp.in Driver.cpp @ONLY)

add_tile_library(TileAmd
  Accesses.cpp
  Arithmetic.cpp
  Atomics.cpp
  Attrs.cpp
  Banks.cpp
  Barriers.cpp
  Copies.cpp
  Debugging.cpp
  Fragments.cpp
  Gpu.cpp
  Mfma.cpp
  Offers.cpp
  RocdlEmitter.cpp
  Swizzles.cpp
  Tools.cpp
  Trials.cpp
  WholeTile.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Driver.cpp
  LINK TileLower MLIRROCDLDialect MLIRROCDLToLLVMIRTranslation LLVMBitWriter)
