include "dialects/tilegpu/HostOps.td"
