#ifndef TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
#define TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H

#include "dialects/tile/TileOps.h"

#include "dialects/tilegpu/TileGPUDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tilegpu/TileGPUTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/tilegpu/TileGPUOps.h.inc"

#endif // TILEC_DIALECTS_TILEGPU_TILEGPUOPS_H
