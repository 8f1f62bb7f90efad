#ifndef TILEC_TOOLS_TILEC_LSP_DOCUMENT_H
#define TILEC_TOOLS_TILEC_LSP_DOCUMENT_H

#include "compiler/driver/Source.h"
#include "tools/tilec/lsp/Excerpt.h"
#include "tools/tilec/lsp/Sample.h"

#include "llvm/Support/LSP/Protocol.h"

namespace tilec::lsp {

namespace protocol = llvm::lsp;
namespace json = llvm::json;
using File = frontend::ModuleSet::File;
using llvm::ArrayRef;
using llvm::StringRef;
using syntax::SourceRange;

/// The protocol counts columns in units of UTF-16. A position past the end of a
/// line or of the text means that end.
protocol::Range toRange(const syntax::SourceFile &file, Offsets offsets);
uint32_t toOffset(const syntax::SourceFile &file, protocol::Position position);

/// What the comment `# tilec: T=f16 D=128`, right above a kernel, gives it.
struct Settings {
  std::vector<NamedValue> values;
  std::map<std::string, Constant> constants;
  /// Why they do not suit the kernel, in which case there are none.
  std::string fault;
  Offsets place{};
};

/// One program in a document: all of a `.tile` file, or a kernel of a Python
/// file. Whatever takes time is worked out when it is first asked for.
class Unit {
public:
  Unit(const syntax::SourceFile &document, Excerpt excerpt,
       frontend::LoadOptions options);

  const Excerpt &getExcerpt() const { return excerpt; }
  const driver::Source &getSource() const { return source; }
  const frontend::ModuleSet &getModules() const {
    return source.getProgram().getModules();
  }
  /// Null if the text is too large to be a program.
  const File *getMain() const;
  /// Those that the text defines, and not those that it only imports.
  std::vector<const Signature *> listKernels() const;
  const syntax::Function &getDefinition(const Signature &kernel) const;
  Settings readSettings(const Signature &kernel) const;

  ArrayRef<syntax::Report> getFaults();
  ArrayRef<Sample> getSamples();

private:
  const syntax::SourceFile &document;
  Excerpt excerpt;
  driver::Source source;
  std::optional<std::vector<syntax::Report>> faults;
  std::optional<std::vector<Sample>> samples;
};

/// One version of a file's text, and what is known of it.
struct Document {
  Document(std::string uri, const std::string &path, StringRef content,
           bool isPython, const frontend::LoadOptions &options);
  Document(const Document &) = delete;
  Document &operator=(const Document &) = delete;

  std::string uri;
  syntax::SourceFile text;
  bool isPython;
  std::deque<Unit> units;
};

/// A position in a document, as an offset in one of its units' main files.
struct Cursor {
  Document &document;
  Unit &unit;
  const File &file;
  uint32_t offset;

  const syntax::Names &getNames() const { return file.resolveNames(); }
  protocol::Range toRange(SourceRange range) const {
    return lsp::toRange(document.text, unit.getExcerpt().toDocument(range));
  }
};
std::optional<Cursor> findCursor(Document &document,
                                 protocol::Position position);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_DOCUMENT_H
