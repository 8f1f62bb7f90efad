#include "tools/tilec/lsp/Workspace.h"

#include "runtime/store/Cache.h"
#include "tools/tilec/Files.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

namespace fs = llvm::sys::fs;

namespace tilec::lsp {

using frontend::getRealPath;

constexpr StringRef kLibraryPrefix = "<std>/";

json::Value toJSON(const Place &place) {
  return json::Object{{"uri", place.uri}, {"range", place.range}};
}

/// A buffer that has no file yet goes by its URI.
static std::string toPath(StringRef uri) {
  std::optional<protocol::URIForFile> parsed =
      llvm::expectedToOptional(protocol::URIForFile::fromURI(uri));
  return (parsed ? parsed->file() : uri).str();
}

/// Each version of the library has its own.
static const std::string &getLibraryFolder() {
  static const std::string kFolder = [] {
    std::string all;
    for (const frontend::StandardFile &file : frontend::getStandardLibrary())
      all += file.text;
    return getRealPath(Cache::get().getFolder().string()) + "/std-" +
           llvm::utohexstr(llvm::xxh3_64bits(all));
  }();
  return kFolder;
}

bool isInLibrary(StringRef path) {
  return path.starts_with(kLibraryPrefix) ||
         path.starts_with(getLibraryFolder() + "/");
}

/// Returns the path of a read-only copy, or nothing if none can be made.
static std::string writeOut(const syntax::SourceFile &file) {
  std::string path = getLibraryFolder() + "/" +
                     file.getName().drop_front(kLibraryPrefix.size()).str();
  if (fs::exists(path))
    return path;
  try {
    std::ignore = fs::create_directories(
        getLibraryFolder(), /*IgnoreExisting=*/true, fs::owner_all);
    cli::writeFiles(cli::OutputFile{path, file.getText().str()});
  } catch (const Error &) {
    return "";
  }
  std::ignore = fs::setPermissions(path, fs::all_read);
  return path;
}

void Workspace::addFolder(StringRef uri) { folders.push_back(toPath(uri)); }

std::vector<std::string> Workspace::update(const std::string &uri,
                                           std::optional<StringRef> text,
                                           bool isPython) {
  std::string path = getRealPath(toPath(uri));
  buffers.erase(uri);
  options.buffers.erase(path);
  std::vector<std::string> outdated =
      isPython ? std::vector<std::string>() : forgetImports();
  if (!text)
    return outdated;
  buffers[uri] = {text->str(), isPython, nullptr};
  if (!isPython)
    options.buffers[path] = *text;
  outdated.insert(outdated.begin(), uri);
  return outdated;
}

static bool importsUserFiles(const Unit &unit) {
  return unit.getMain() &&
         llvm::any_of(unit.getMain()->imports, [](const auto &import) {
           return import.first->path.front().getText() != "std";
         });
}

std::vector<std::string> Workspace::forgetImports() {
  std::vector<std::string> outdated;
  for (auto &[uri, buffer] : buffers)
    if (buffer.analysis &&
        llvm::any_of(buffer.analysis->units, importsUserFiles)) {
      buffer.analysis.reset();
      outdated.push_back(uri);
    }
  return outdated;
}

Document *Workspace::find(const std::string &uri) {
  auto found = buffers.find(uri);
  if (found == buffers.end())
    return nullptr;
  Buffer &buffer = found->second;
  if (!buffer.analysis)
    buffer.analysis = std::make_unique<Document>(uri, toPath(uri), buffer.text,
                                                 buffer.isPython, options);
  return buffer.analysis.get();
}

static void listSources(StringRef folder, bool descends,
                        std::vector<std::string> &paths) {
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(folder, error, /*follow_symlinks=*/false),
       end;
       entry != end; entry.increment(error)) {
    if (!descends || llvm::sys::path::filename(entry->path()).starts_with("."))
      entry.no_push();
    if (entry->path().ends_with(".tile") && fs::is_regular_file(entry->path()))
      paths.push_back(entry->path());
  }
}

void Workspace::search(StringRef word, ArrayRef<StringRef> near,
                       llvm::function_ref<void(Document &)> visit) {
  llvm::StringSet<> seen;
  for (const auto &[uri, buffer] : buffers)
    if (!buffer.isPython && seen.insert(getRealPath(toPath(uri))).second &&
        StringRef(buffer.text).contains(word))
      visit(*find(uri));
  std::vector<std::string> paths;
  for (const std::string &folder :
       llvm::concat<const std::string>(folders, options.includePaths))
    listSources(folder, /*descends=*/true, paths);
  for (StringRef path : near)
    listSources(llvm::sys::path::parent_path(path), /*descends=*/false, paths);
  for (const std::string &path : paths) {
    auto content = llvm::MemoryBuffer::getFile(path);
    if (!content || !seen.insert(getRealPath(path)).second ||
        !syntax::SourceFile(path, (*content)->getBuffer())
             .getText()
             .contains(word))
      continue;
    Document document(findUri(path), path, (*content)->getBuffer(),
                      /*isPython=*/false, options);
    visit(document);
  }
}

std::string Workspace::findUri(StringRef path) const {
  for (const auto &[uri, buffer] : buffers)
    if (getRealPath(toPath(uri)) == getRealPath(path))
      return uri;
  llvm::SmallString<128> absolute = path;
  std::ignore = fs::make_absolute(absolute);
  std::optional<protocol::URIForFile> made =
      llvm::expectedToOptional(protocol::URIForFile::fromFile(absolute));
  return made ? made->uri().str() : "";
}

std::optional<Place> Workspace::locate(const Document &document,
                                       const Unit &unit,
                                       SourceRange range) const {
  if (!range)
    return std::nullopt;
  if (range.file == &unit.getMain()->source)
    return Place{document.uri,
                 toRange(document.text, unit.getExcerpt().toDocument(range))};
  StringRef name = range.file->getName();
  std::string path =
      name.starts_with(kLibraryPrefix) ? writeOut(*range.file) : name.str();
  if (path.empty())
    return std::nullopt;
  return Place{findUri(path), toRange(*range.file, {range.begin, range.end})};
}

} // namespace tilec::lsp
