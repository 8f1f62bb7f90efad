#include "dialects/diff/DiffOps.h"

#include "dialects/diff/DiffDialect.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/diff/DiffOps.cpp.inc"

void tilec::diff::DiffDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/diff/DiffOps.cpp.inc"
      >();
}
