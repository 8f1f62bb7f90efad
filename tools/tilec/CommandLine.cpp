#include "tilec/command.h"

#include "compiler/driver/Targets.h"
#include "runtime/platforms/Platforms.h"
#include "tools/tilec/Commands.h"
#include "tools/tilec/Crash.h"
#include "tools/tilec/Python.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <unistd.h>

using namespace tilec;
using namespace tilec::cli;

static constexpr int kUserFault = 1, kWrongUsage = 2;

static void addIncludeOption(CLI::App &command, Options &options) {
  command.add_option("-I", options.includePaths, "A folder to import from")
      ->allow_extra_args(false)
      ->type_name("FOLDER");
}

static void addGpuOption(CLI::App &command, Options &options) {
  command
      .add_option("--gpu", options.gpu,
                  "h100 (the default), h200, a100, b200, rtx4090, rtx5090, "
                  "mi300x or mi355x")
      ->type_name("GPU");
}

static CLI::App *addCommand(CLI::App &app, Options &options, const char *name,
                            const char *summary) {
  CLI::App *command = app.add_subcommand(name, summary);
  command
      ->add_option("file", options.file,
                   "A .tile, a .py or a .ttir, or a .tilebin to run")
      ->required()
      ->type_name("FILE");
  command
      ->add_option("bindings", options.bindings,
                   "Types, constants, scalars, extents and tensors, as in "
                   "T=bf16 M=512 a=a.npy")
      ->type_name("NAME=VALUE");
  command
      ->add_option("--kernel", options.kernel,
                   "The kernel, if the file has several")
      ->type_name("NAME");
  addIncludeOption(*command, options);
  command
      ->add_option("--world", options.world,
                   "The count of ranks; files then have a leading rank axis")
      ->check(CLI::Range(1, 64).description(""))
      ->type_name("N");
  return command;
}

static void addCompilerOptions(CLI::App &command, Options &options) {
  command
      .add_option("--target", options.target,
                  driver::formatTargets() +
                      ". By default the GPU's that runs it, else the first. A "
                      ".tilebin takes a list")
      ->type_name("TARGET");
  command
      .add_option("--schedule", options.schedule,
                  "Overrides for every grid, as in stages=3,warps=4")
      ->type_name("KEY=N,...");
  command.add_flag("--no-multicast", options.noMulticast,
                   "Reach other ranks only through peer pointers");
  command.add_flag("--debug", options.debug,
                   "Make code that cuda-gdb and compute-sanitizer can follow");
  command.add_flag("-v,--verbose", options.verbose,
                   "Print the constants, compile times and register counts");
}

static void addProcessorsOption(CLI::App &command, Options &options) {
  command
      .add_option("--processors", options.processors,
                  "The count of SMs that the call may use")
      ->check(CLI::Range(1, 1 << 16).description(""))
      ->type_name("N");
}

static void addExplainOptions(CLI::App &command, Options &options) {
  addCompilerOptions(command, options);
  addProcessorsOption(command, options);
  addGpuOption(command, options);
  command
      .add_option("--html", options.html,
                  "Write a page with drawings here, in place of the text")
      ->type_name("PATH");
}

static void addDeviceOptions(CLI::App &command, Options &options) {
  command
      .add_option("--seed", options.seed,
                  "Seeds random inputs and the simulator's order (default 0)")
      ->type_name("N");
  addProcessorsOption(command, options);
  command.add_flag("--tune", options.tune,
                   "Measure the likely candidates, and keep the winner");
  command
      .add_option("--ptx", options.editedPtx,
                  "Run this PTX in place of a one-grid kernel's own")
      ->excludes("--tune")
      ->type_name("EDITED.ptx");
}

/// `--device` takes `gpu`, which is whichever kind the machine has, the name of
/// a kind, or one of `others`.
static void addPlaceOptions(CLI::App &command, Options &options,
                            const char *help,
                            const std::vector<std::string> &others = {}) {
  std::vector<std::string> devices{"gpu"};
  for (const Platform &platform : listPlatforms())
    devices.emplace_back(platform.name);
  devices.insert(devices.end(), others.begin(), others.end());
  command.add_option("--device", options.device, help)
      ->check(CLI::IsMember(devices));
  command
      .add_option("--ordinal", options.ordinal, "The GPU's number (default 0)")
      ->type_name("N");
}

static void addRunOptions(CLI::App &command, Options &options) {
  addPlaceOptions(command, options,
                  "auto (the default) is gpu if there is one, else sim",
                  {"auto", "sim", "cpu"});
  command.add_option("--save", options.saves, "Write a tensor after the run")
      ->allow_extra_args(false)
      ->type_name("NAME=PATH.npy");
  command.add_flag("--check", options.check,
                   "Compare the results with the interpreter's");
  command
      .add_option_function<std::string>(
          "--completion",
          [&](const std::string &when) {
            options.completion = when == "early"  ? sim::Completion::Early
                                 : when == "late" ? sim::Completion::Late
                                                  : sim::Completion::Seeded;
          },
          "When the simulator ends asynchronous work (default seeded)")
      ->check(CLI::IsMember({"early", "late", "seeded"}));
  command.add_flag("--counters", options.counters,
                   "Print the simulator's counts for each source line");
}

static void dispatch(std::vector<std::string> words) {
  Options options;
  CLI::App app("Compiles and runs GPU kernels written in the tile language.\n"
               "'tilec FILE' means 'tilec compile FILE'.",
               "tilec");
  app.set_version_flag("--version", "tilec " TILEC_VERSION);
  app.require_subcommand(1);

  CLI::App *compileCommand =
      addCommand(app, options, "compile", "Compile a kernel");
  addCompilerOptions(*compileCommand, options);
  compileCommand
      ->add_option("--emit", options.emit, "What to write (default tilebin)")
      ->check(CLI::IsMember(
          {"tile", "tilegpu", "llvm", "ptx", "cubin", "sass", "tilebin", "c"}));
  compileCommand
      ->add_option(
          "-o,--output", options.output,
          "Where; by default standard output for text, and FILE's name "
          "with .tilebin or .cubin in this folder")
      ->type_name("PATH");

  CLI::App *runCommand = addCommand(app, options, "run", "Run a kernel once");
  addRunOptions(*runCommand, options);
  CLI::App *benchCommand =
      addCommand(app, options, "bench", "Time a kernel on the GPU");
  addPlaceOptions(*benchCommand, options,
                  "The kind of GPU (default gpu, for any)");
  for (CLI::App *command : {runCommand, benchCommand}) {
    addCompilerOptions(*command, options);
    addDeviceOptions(*command, options);
  }
  CLI::App *explainCommand =
      addCommand(app, options, "explain",
                 "Show a kernel's roofline, schedule and missed fast paths");
  addExplainOptions(*explainCommand, options);
  addCommand(app, options, "check", "Report the errors in a file's kernels");
  CLI::App *lspCommand = app.add_subcommand(
      "lsp", "Serve an editor, by the Language Server Protocol");
  addIncludeOption(*lspCommand, options);
  addGpuOption(*lspCommand, options);
  std::string cacheAction = "list";
  CLI::App *cacheCommand =
      app.add_subcommand("cache", "List or clear the compile cache");
  cacheCommand->add_option("action", cacheAction, "list (the default) or clear")
      ->check(CLI::IsMember({"list", "clear"}));
  CLI::App *doctorCommand = app.add_subcommand(
      "doctor", "Check the driver, the GPU and the tools that tilec will use");
  doctorCommand->add_flag("--record", options.record,
                          "Also record the bits of results, and time kernels, "
                          "for a report on this GPU");
  doctorCommand
      ->add_option("--trials", options.target,
                   "Only hold the trials of a target that GPUs have never run")

      ->type_name("TARGET");
  addPlaceOptions(*doctorCommand, options,
                  "The kind of GPU to check, or sim with --trials", {"sim"});

  auto isFirst = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, words.front()) != names.end();
  };
  if (!words.empty() &&
      !isFirst({"compile", "run", "bench", "explain", "check", "lsp", "cache",
                "doctor", "-h", "--help", "--version"})) {
    const std::string &first = words.front();
    if (first.find_first_of("-./") == std::string::npos &&
        access(first.c_str(), F_OK) != 0)
      throw UsageError("error: '" + first +
                       "' is neither a file nor one of the commands compile, "
                       "run, bench, explain, check, lsp, cache and doctor");
    words.insert(words.begin(), "compile");
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success &request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError &error) {
    throw UsageError(std::string("error: ") + error.what());
  }

  setCrashSource(options.file);
  auto command = [&] {
    if (compileCommand->parsed())
      compile(options);
    else if (runCommand->parsed())
      run(options);
    else if (benchCommand->parsed())
      bench(options);
    else if (explainCommand->parsed())
      explainKernel(options);
    else if (lspCommand->parsed())
      serveEditor(options);
    else if (doctorCommand->parsed())
      doctor(options);
    else if (cacheCommand->parsed())
      (cacheAction == "clear" ? clearCache : listCache)();
    else
      check(options);
  };
  if (options.file.ends_with(".py"))
    withPythonKernels(options, command);
  else
    command();
}

static int report(std::string_view message, int status) {
  while (message.ends_with('\n'))
    message.remove_suffix(1);
  std::fflush(stdout);
  std::cerr << message << '\n';
  return status;
}

int tilecRunCommand(int argc, char **argv) {
  try {
    std::vector<std::string> words(argv + 1, argv + argc);
    catchCrashes(words);
    dispatch(words);
  } catch (const UsageError &error) {
    return report(std::string(error.what()) + "; see 'tilec --help'",
                  kWrongUsage);
  } catch (const Error &error) {
    return report(error.what(), kUserFault);
  } catch (const std::bad_alloc &) {
    return report("error: out of memory", kUserFault);
  } catch (const std::exception &error) {
    exitWithReproducer(error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    return report("error: cannot write to standard output", kUserFault);
  return 0;
}
