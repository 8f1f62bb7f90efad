#ifndef TILEC_TOOLS_TILEC_COMMANDS_H
#define TILEC_TOOLS_TILEC_COMMANDS_H

#include "simulator/Simulator.h"
#include "tilec/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace tilec::cli {

/// A command line that makes no sense, whatever the files hold.
class UsageError : public Error {
public:
  using Error::Error;
};

/// The command line. An empty string or a zero is an option that was left out.
struct Options {
  std::string file, kernel;
  /// Stands for what `file` holds, if that is Python.
  std::optional<std::string> text;
  /// Each is `NAME=VALUE`.
  std::vector<std::string> bindings;
  std::vector<std::string> includePaths;

  std::string target, schedule;
  bool debug = false, verbose = false, noMulticast = false;

  std::string emit = "tilebin", output;

  std::string gpu, html;

  /// For `doctor`.
  bool record = false;

  std::string device = "auto", editedPtx;
  /// Each is `NAME=PATH`.
  std::vector<std::string> saves;
  bool check = false, counters = false, tune = false;
  /// `run` prints no results.
  bool isQuiet = false;
  uint64_t seed = 0;
  uint32_t processors = 0, world = 0;
  /// The GPU to use.
  int ordinal = 0;
  sim::Completion completion = sim::Completion::Seeded;
};

void compile(const Options &options);
void run(const Options &options);
/// The same. With `record` it gives a hash of the results' bits.
uint64_t runAndDigest(const Options &options);
void bench(const Options &options);
void explainKernel(const Options &options);
void check(const Options &options);
void serveEditor(const Options &options);
void doctor(const Options &options);
void listCache();
void clearCache();

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_COMMANDS_H
