#ifndef TILEC_COMPILER_TARGETS_AMD_ATTRS_H
#define TILEC_COMPILER_TARGETS_AMD_ATTRS_H

#include "compiler/target/Target.h"

#include "compiler/targets/amd/AmdDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/targets/amd/AmdAttrs.h.inc"

#endif // TILEC_COMPILER_TARGETS_AMD_ATTRS_H
