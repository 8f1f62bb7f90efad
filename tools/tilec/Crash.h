/// What happens when tilec itself is at fault: it says so, writes a reproducer
/// and exits 70. The reproducer is the source file, with the command line and
/// the fault in comments at its end.

#ifndef TILEC_TOOLS_TILEC_CRASH_H
#define TILEC_TOOLS_TILEC_CRASH_H

#include <span>
#include <string>

namespace tilec::cli {

/// Handles fatal signals from here on.
void catchCrashes(std::span<const std::string> commandLine);

void setCrashSource(const std::string &path);

/// Safe to call from a signal handler.
[[noreturn]] void exitWithReproducer(const char *fault);

} // namespace tilec::cli

#endif // TILEC_TOOLS_TILEC_CRASH_H
