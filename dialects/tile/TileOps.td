include "dialects/tile/ComputeOps.td"
include "dialects/tile/KernelOps.td"
include "dialects/tile/MemoryOps.td"
include "dialects/tile/ShapeOps.td"
