#include "tools/tilec/Python.h"

#include "tools/tilec/Files.h"

#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace tilec::cli {

static std::string findPython() {
  const char *given = std::getenv("TILEC_PYTHON");
  StringRef name = given && *given ? given : "python3";
  ErrorOr<std::string> path = sys::findProgramByName(name);
  if (!path || !sys::fs::can_execute(*path))
    throw Error("error: cannot find '" + name.str() +
                "'; set TILEC_PYTHON to a Python that has the tilec package");
  return *path;
}

static json::Object exportKernels(const Options &options) {
  readFile(options.file);
  SmallString<64> output;
  if (std::error_code error =
          sys::fs::createTemporaryFile("tilec", "json", output))
    throw Error("error: cannot make a temporary file: " + error.message());
  FileRemover remover(output);
  std::string python = findPython();
  sys::ExecuteAndWait(python, {python, "-m", "tilec._export", options.file,
                               options.kernel, output});

  std::optional<json::Value> exported =
      expectedToOptional(json::parse(readFile(output.c_str())->getBuffer()));
  const json::Object *members = exported ? exported->getAsObject() : nullptr;
  if (!members)
    throw Error("error: " + python + " gave no kernels for '" + options.file +
                "'");
  if (std::optional<StringRef> error = members->getString("error"))
    throw Error(error->str());
  return *members;
}

void withPythonKernels(Options &options, const std::function<void()> &command) {
  json::Object exported = exportKernels(options);
  for (const json::Value &folder : *exported.getArray("include"))
    options.includePaths.push_back(folder.getAsString()->str());
  if (options.target.empty() && options.gpu.empty())
    options.target = exported.getString("target").value_or("");
  if (options.schedule.empty())
    options.schedule = exported.getString("schedule").value_or("");
  options.text = *exported.getString("text");
  try {
    command();
  } catch (const UsageError &) {
    throw;
  } catch (const Error &error) {
    // The message is to quote Python's own lines.
    SmallVector<StringRef> lines;
    for (StringRef line : split(error.what(), '\n'))
      lines.push_back(
          exported.getObject("respelled")->getString(line).value_or(line));
    throw Error(join(lines, "\n"));
  }
}

} // namespace tilec::cli
