add_tile_tablegen(Wide.td DIALECT wide
  WideDialect.h.inc=-gen-dialect-decls WideDialect.cpp.inc=-gen-dialect-defs
  WideAttrs.h.inc=-gen-attrdef-decls WideAttrs.cpp.inc=-gen-attrdef-defs)

add_unit_tests(PipelineTest.cpp Wide.cpp WideTest.cpp MLIR LINK TileDriver)
target_compile_definitions(unit-schedule-objects PRIVATE ROOT="${PROJECT_SOURCE_DIR}")
