#ifndef TILEC_COMPILER_TARGETS_NVIDIA_ATTRS_H
#define TILEC_COMPILER_TARGETS_NVIDIA_ATTRS_H

#include "compiler/target/Target.h"

#include "compiler/targets/nvidia/NvidiaDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/targets/nvidia/NvidiaAttrs.h.inc"

#endif // TILEC_COMPILER_TARGETS_NVIDIA_ATTRS_H
