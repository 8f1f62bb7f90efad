#ifndef TILEC_DIALECTS_DIFF_DIFFOPS_H
#define TILEC_DIALECTS_DIFF_DIFFOPS_H

#include "dialects/tile/TileOps.h"

#include "dialects/diff/DiffDialect.h.inc"

#define GET_OP_CLASSES
#include "dialects/diff/DiffOps.h.inc"

#endif // TILEC_DIALECTS_DIFF_DIFFOPS_H
