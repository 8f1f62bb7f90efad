/// A libamdhip64.so that records what it is asked, and refuses what AMD's
/// would. GPU 0 is a gfx942, GPU 1 a gfx950 without memory pools, and GPU 2 a
/// gfx1100. Each has 8 CUs, and every launch takes 10 microseconds.
///
/// Their memory is the simulator's, which also runs each code object whose
/// assembly is in a `.tilebin` in the folder STAND_IN_CODE. Other launches, and
/// those in graphs, do nothing. STAND_IN_FAULT is the result of starting.

#ifndef TILEC_TEST_UNIT_HIP_STANDIN_H
#define TILEC_TEST_UNIT_HIP_STANDIN_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace standin::hip {

inline constexpr unsigned kProcessors = 8;

struct Launch {
  int device;
  std::string function;
  unsigned ctas, threads, sharedBytes;
  bool isCooperative;
  void *stream;
  /// The first 8 bytes of the first parameter, if there is one.
  uint64_t firstParameter;
};

struct Record {
  /// What it says that it is.
  int version = 70125424;
  std::vector<Launch> launches;
  /// Such as `allocate 256`, each with its stream.
  std::vector<std::pair<std::string, void *>> memoryCalls;
  /// The GPU and the bytes of each address.
  std::map<uint64_t, std::pair<int, size_t>> allocations;
  int modules = 0;
  /// A call that a global capture forbids was made during one.
  bool spoiledCapture = false;
};

/// Read it while no other thread is calling HIP.
Record &getRecord();

/// As much of a code object as says which chip it is for.
std::string makeCodeObject(std::string_view chip);

} // namespace standin::hip

#endif // TILEC_TEST_UNIT_HIP_STANDIN_H
