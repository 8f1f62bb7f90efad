add_tile_tablegen(Attrs.td DIALECT nvidia
  NvidiaDialect.h.inc=-gen-dialect-decls NvidiaDialect.cpp.inc=-gen-dialect-defs
  NvidiaAttrs.h.inc=-gen-attrdef-decls NvidiaAttrs.cpp.inc=-gen-attrdef-defs)

read_support(support ${PROJECT_SOURCE_DIR}/runtime/kernel/c/TensorMaps.h c/Cuda.c)
configure_file(c/Driver.cpp.in Driver.cpp @ONLY)

add_tile_library(TileNvidia
  Accesses.cpp
  Arithmetic.cpp
  Atomics.cpp
  Attrs.cpp
  Barriers.cpp
  BulkCopies.cpp
  Cursor.cpp
  Descriptors.cpp
  Fragments.cpp
  Gpu.cpp
  HeadStart.cpp
  InlinePtx.cpp
  Machines.cpp
  Matrices.cpp
  Mma.cpp
  Multimem.cpp
  OfferCopies.cpp
  OfferMmas.cpp
  PtxEmitter.cpp
  Rings.cpp
  Roles.cpp
  Stealing.cpp
  Tcgen05.cpp
  TensorMemory.cpp
  Tools.cpp
  Trials.cpp
  Waits.cpp
  Wgmma.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/Driver.cpp
  LINK TileLower TilePtx)
