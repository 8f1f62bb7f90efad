#include "compiler/frontend/ModuleSet.h"

#include "compiler/frontend/Habits.h"
#include "compiler/syntax/Parser.h"
#include "dialects/tile/TileOps.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace tilec::frontend {

using syntax::ImportStmt;
using syntax::Reporter;

/// Reads a little more than the limit at most, since a pipe may never end.
static llvm::Expected<std::string> readBytes(StringRef path) {
  llvm::Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  llvm::scope_exit close([&] { std::ignore = fs::closeFile(*file); });
  std::string bytes;
  std::array<char, fs::DefaultReadChunkSize> chunk{};
  while (bytes.size() <= limits::kSourceBytes) {
    llvm::Expected<size_t> count = fs::readNativeFile(*file, chunk);
    if (!count)
      return count.takeError();
    if (*count == 0)
      break;
    bytes.append(chunk.data(), *count);
  }
  return bytes;
}

std::string getRealPath(StringRef path) {
  SmallString<128> real;
  return (fs::real_path(path, real) ? path : real.str()).str();
}

ModuleSet::File *ModuleSet::readFile(Reporter &reporter, StringRef path,
                                     SourceRange importedAt) {
  std::string key = getRealPath(path);
  if (File *known = filesByKey.lookup(key))
    return known;
  if (auto buffer = options.buffers.find(key); buffer != options.buffers.end())
    return addFile(reporter, path, key, buffer->second, importedAt);
  llvm::Expected<std::string> bytes = readBytes(path);
  if (bytes)
    return addFile(reporter, path, key, *bytes, importedAt);
  reporter.error(importedAt,
                 "cannot read '{}': {}; give the path of a .tile file", path,
                 toString(bytes.takeError()));
  return nullptr;
}

ModuleSet::File *ModuleSet::addFile(Reporter &reporter, StringRef name,
                                    StringRef key, StringRef bytes,
                                    SourceRange importedAt) {
  byteCount += bytes.size();
  if (byteCount > limits::kSourceBytes) {
    reporter.error(importedAt,
                   "with '{}' the program is over {} MiB; keep data in "
                   "tensors, and kernels "
                   "that are not related in files of their own",
                   name, limits::kSourceBytes >> 20);
    return nullptr;
  }
  File &file = files.emplace_back(syntax::SourceFile(name.str(), bytes));
  filesByKey[key] = &file;
  // A file of another kind would draw an error on every line.
  if (file.source.getText().contains('\0')) {
    reporter.error(importedAt,
                   "'{}' is not a text file; give the path of a .tile file",
                   name);
    return nullptr;
  }
  file.tree = syntax::Parser::parse(file.source, reporter);

  llvm::SaveAndRestore deeper(importDepth, importDepth + 1);
  for (const syntax::Stmt *statement : file.tree.body) {
    const auto *import = dyn_cast<ImportStmt>(statement);
    if (!import || reporter.isFull())
      continue;
    if (importDepth > limits::kDepth) {
      reporter.error(import->getPathRange(),
                     "imports are nested more than {} deep; import each file "
                     "where it is used",
                     limits::kDepth);
      continue;
    }
    const File *imported = findImport(reporter, file, *import);
    file.imports[import] = imported;
    if (imported && imported->isLoading)
      reporter.error(import->getPathRange(),
                     "'{}' imports this file in turn; move what both need to a "
                     "third file",
                     import->getPathRange());
  }
  file.isLoading = false;
  order.push_back(&file);
  return &file;
}

ModuleSet::File *ModuleSet::findImport(Reporter &reporter, const File &importer,
                                       const ImportStmt &import) {
  SourceRange range = import.getPathRange();
  auto parts = llvm::map_to_vector(
      import.path, [](SourceRange part) { return part.getText(); });
  std::string relative = llvm::join(parts, "/") + ".tile";
  if (parts.front() == "std") {
    // So that a change to the standard library can be tried without a build.
    if (const char *folder = std::getenv("TILEC_STDLIB"); folder && *folder)
      return readFile(reporter, folder + relative.substr(parts.front().size()),
                      range);
    SmallVector<std::string> names;
    for (const StandardFile &standard : getStandardLibrary()) {
      names.push_back(("std." + standard.name).str());
      if (names.back() != llvm::join(parts, "."))
        continue;
      std::string name = "<std>" + relative.substr(parts.front().size());
      File *known = filesByKey.lookup(name);
      return known ? known
                   : addFile(reporter, name, name, standard.text, range);
    }
    StringRef nearest = syntax::findNearest(
        range.getText(), llvm::to_vector_of<StringRef>(names));
    Report &report = reporter.error(
        range, "the standard library has no '{}'; {}", range,
        nearest.empty() ? "it has " + llvm::join(names, ", ")
                        : "did you mean '" + nearest.str() + "'?");
    if (!nearest.empty())
      report.replace(range, nearest);
    return nullptr;
  }

  SmallVector<StringRef> folders{
      llvm::sys::path::parent_path(importer.source.getName())};
  llvm::append_range(folders, options.includePaths);
  for (StringRef folder : folders) {
    SmallString<128> path = folder;
    llvm::sys::path::append(path, relative);
    if (fs::is_regular_file(path) ||
        options.buffers.contains(getRealPath(path)))
      return readFile(reporter, path, range);
  }
  Report &report =
      reporter.error(range,
                     "there is no '{}' beside this file or on the import path; "
                     "add its folder with -I",
                     relative);
  if (isForeignModule(parts.front()) || parts.front() == "typing")
    report.note({}, "built-in names need no import, so remove this line");
  return nullptr;
}

const syntax::Names &ModuleSet::File::resolveNames() const {
  if (!resolved)
    resolved = std::make_unique<syntax::Names>(tree, [](StringRef name) {
      std::optional<Object> builtin = findBuiltin(name);
      return builtin && !builtin->is<const Builtin *>();
    });
  return *resolved;
}

void ModuleSet::load(MLIRContext &context, StringRef name, StringRef text) {
  context.loadDialect<tile::TileDialect>();
  Reporter reporter;
  if (addFile(reporter, name, getRealPath(name), text, {})) {
    runFiles(context, reporter);
    listKernels();
  }
  // The lexer and the parser each went through the file from its start.
  faults = reporter.takeAfter(0);
  std::ranges::sort(faults, {}, [](const Report &report) {
    SourceRange range = report.range;
    return std::tuple(range ? range.file->getName() : "", range.begin,
                      range.end);
  });
}

void ModuleSet::runFiles(MLIRContext &context, Reporter &reporter) {
  // It stays empty, unless a file has run-time code at its top level.
  Block block;
  Emitter e(context, block, reporter, lastSerial);
  Evaluator evaluator(e, heap);
  for (File *file : order)
    file->names =
        evaluator.runFile(file->tree,
                          file == &files.front() ? ArrayRef(options.opaqueNames)
                                                 : ArrayRef<std::string>(),
                          [&](const ImportStmt &import) -> const Frame * {
                            const File *imported = file->imports[&import];
                            return imported ? imported->names : nullptr;
                          });
  lastSerial = e.getLastSerial();
}

void ModuleSet::listKernels() {
  const File &main = files.front();
  for (bool takesImports : {false, true}) {
    for (StringRef name : main.tree.globals) {
      auto found = main.names->variables.find(name);
      const auto *function = found == main.names->variables.end()
                                 ? nullptr
                                 : found->second.object.as<Function>();
      if (!function)
        continue;
      const Closure &closure = **function;
      if (!closure.signature ||
          (closure.parent != main.names) != takesImports ||
          (!takesImports && closure.signature->name != name))
        continue;
      kernels[name] = &closure;
      signatures.push_back(*closure.signature);
      signatures.back().name = name.str();
    }
    if (!signatures.empty())
      return;
  }
}

} // namespace tilec::frontend
