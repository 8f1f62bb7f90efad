#ifndef TILEC_SIMULATOR_AMD_DATA_H
#define TILEC_SIMULATOR_AMD_DATA_H

#include "simulator/amd/Assembly.h"

namespace tilec::sim::amd {

/// Appends to `bytes` what a directive such as `.long 7` or `.ascii "a\001"`
/// lays down. Returns false if it lays down something that is no plain number
/// or text. Directives that are not about data add nothing.
bool appendData(const std::vector<std::string_view> &words, std::string &bytes);

} // namespace tilec::sim::amd

#endif // TILEC_SIMULATOR_AMD_DATA_H
