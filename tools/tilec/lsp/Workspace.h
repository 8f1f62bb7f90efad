#ifndef TILEC_TOOLS_TILEC_LSP_WORKSPACE_H
#define TILEC_TOOLS_TILEC_LSP_WORKSPACE_H

#include "tools/tilec/lsp/Document.h"

namespace tilec::lsp {

/// A range in any file, which need not be open.
struct Place {
  std::string uri;
  protocol::Range range;
};
json::Value toJSON(const Place &place);

/// The editor's buffers, and the folders that it has open.
class Workspace {
public:
  explicit Workspace(std::vector<std::string> includePaths)
      : options{std::move(includePaths)} {}

  void addFolder(StringRef uri);

  /// Sets the text of a buffer, or with none closes it. Returns the open ones
  /// whose analyses that has outdated, with this one first.
  std::vector<std::string> update(const std::string &uri,
                                  std::optional<StringRef> text, bool isPython);
  /// The same, for when any file on disk may have changed.
  std::vector<std::string> forgetImports();

  /// Null if it is not open.
  Document *find(const std::string &uri);

  /// Visits each `.tile` file that has the text `word`: the open ones, and
  /// those in the open folders or in the folders of the files `near`.
  void search(StringRef word, ArrayRef<StringRef> near,
              llvm::function_ref<void(Document &)> visit);

  /// A range of any of `unit`'s files. The standard library is written out to
  /// the cache's folder for that. Empty if it cannot be.
  std::optional<Place> locate(const Document &document, const Unit &unit,
                              SourceRange range) const;

  const frontend::LoadOptions &getOptions() const { return options; }

private:
  struct Buffer {
    std::string text;
    bool isPython;
    std::unique_ptr<Document> analysis;
  };

  std::string findUri(StringRef path) const;

  frontend::LoadOptions options;
  std::vector<std::string> folders;
  /// By URI.
  std::map<std::string, Buffer> buffers;
};

/// Whether `path` names a file of the built-in library, or a copy of one.
bool isInLibrary(StringRef path);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_WORKSPACE_H
