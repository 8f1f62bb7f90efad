/// The server has one thread. It answers requests as they come, and whenever no
/// message waits it checks what has changed and then compiles it for hints.

#include "tools/tilec/lsp/Server.h"

#include "tools/tilec/lsp/Features.h"
#include "tools/tilec/lsp/Hints.h"
#include "tools/tilec/lsp/Job.h"

#include "llvm/Support/LSP/Transport.h"

#include <poll.h>
#include <unistd.h>

using namespace llvm;

namespace tilec::lsp {
namespace {

using protocol::ErrorCode;
using Reply = protocol::Callback<json::Value>;

/// A pause in the typing that is long enough to start compiling.
constexpr int kPauseMilliseconds = 300;

/// The members of any message. LLVM's own types refuse a buffer with no file.
struct Parameters {
  std::string uri, language, newName;
  int64_t version = 0;
  std::optional<std::string> text;
  protocol::Position position;
  protocol::Range range;
  bool includesDefinition = true;
};

bool fromJSON(const json::Value &value, Parameters &result, json::Path path) {
  json::ObjectMapper mapper(value, path);
  if (!mapper)
    return false;
  const json::Object &object = *value.getAsObject();
  const json::Value *document = object.get("textDocument");
  if (!document) {
    path.field("textDocument").report("missing value");
    return false;
  }
  json::ObjectMapper inner(*document, path.field("textDocument"));
  if (!inner || !inner.map("uri", result.uri) ||
      !inner.map("text", result.text) ||
      !inner.mapOptional("languageId", result.language))
    return false;
  result.version = document->getAsObject()->getInteger("version").value_or(0);
  if (const json::Object *context = object.getObject("context"))
    result.includesDefinition =
        context->getBoolean("includeDeclaration").value_or(true);
  // The server asks for whole texts, so only the last one counts.
  std::vector<protocol::TextDocumentContentChangeEvent> changes;
  if (!mapper.mapOptional("contentChanges", changes))
    return false;
  if (!changes.empty() && !changes.back().range)
    result.text = changes.back().text;
  return mapper.mapOptional("position", result.position) &&
         mapper.mapOptional("range", result.range) &&
         mapper.mapOptional("newName", result.newName);
}

struct Greeting {
  std::vector<std::string> folders;
};

bool fromJSON(const json::Value &value, Greeting &result, json::Path) {
  const json::Object *object = value.getAsObject();
  if (const json::Array *folders =
          object ? object->getArray("workspaceFolders") : nullptr)
    for (const json::Value &folder : *folders)
      if (const json::Object *each = folder.getAsObject())
        result.folders.push_back(each->getString("uri").value_or("").str());
  if (object && result.folders.empty())
    result.folders.push_back(object->getString("rootUri").value_or("").str());
  return true;
}

class Server {
public:
  Server(std::vector<std::string> includePaths, const Machine &machine,
         protocol::MessageHandler &handler);

  /// Does what can wait, until a message comes.
  void workWhileIdle();

private:
  struct State {
    int64_t version = 0;
    bool isPython = false;
    std::optional<std::vector<Hint>> hints = std::nullopt;
    /// Requests for hints that are not there yet.
    std::vector<std::pair<protocol::Range, Reply>> waiting = {};
  };
  /// LLVM calls methods of an object, so each kind of request has one.
  struct Route {
    std::function<json::Value(Document &, const Parameters &)> answer;
    Server &server;

    void handle(const Parameters &parameters, Reply reply);
  };

  void route(StringLiteral method,
             std::function<json::Value(Document &, const Parameters &)> answer);
  /// Python's own server answers these, unless `includesPython`.
  void routeCursor(StringLiteral method,
                   const std::function<json::Value(const Cursor &,
                                                   const Parameters &)> &answer,
                   bool includesPython = false);
  void onInitialize(const Greeting &greeting, Reply reply);
  void onShutdown(const protocol::NoParams &, Reply reply) { reply(nullptr); }
  void onOpen(const Parameters &parameters);
  void onChange(const Parameters &parameters);
  void onClose(const Parameters &parameters);
  void onDiskChange(const protocol::NoParams &) {
    outdate(workspace.forgetImports());
  }
  void onInlayHints(const Parameters &parameters, Reply reply);

  void outdate(ArrayRef<std::string> uris);
  void publish(const std::string &uri);
  void startJob(const std::string &uri);
  void finishJob();

  protocol::MessageHandler &handler;
  protocol::OutgoingNotification<json::Value> sendDiagnostics;
  std::deque<Route> routes;
  Workspace workspace;
  const Machine &machine;
  /// By URI, for each open buffer.
  std::map<std::string, State> states;
  /// The last is checked first.
  std::vector<std::string> unchecked;
  std::optional<Job> job;
  std::string jobUri;
};

} // namespace

void Server::Route::handle(const Parameters &parameters, Reply reply) {
  auto fail = [&](ErrorCode code, StringRef why) {
    reply(make_error<protocol::LSPError>(json::fixUTF8(why), code));
  };
  try {
    Document *document = server.workspace.find(parameters.uri);
    if (document)
      reply(answer(*document, parameters));
    else
      fail(ErrorCode::InvalidParams, "'" + parameters.uri + "' is not open");
  } catch (const Error &refusal) {
    fail(ErrorCode::RequestFailed, refusal.what());
  }
}

void Server::route(
    StringLiteral method,
    std::function<json::Value(Document &, const Parameters &)> answer) {
  handler.method(method, &routes.emplace_back(std::move(answer), *this),
                 &Route::handle);
}

void Server::routeCursor(
    StringLiteral method,
    const std::function<json::Value(const Cursor &, const Parameters &)>
        &answer,
    bool includesPython) {
  route(method, [=](Document &document, const Parameters &parameters) {
    std::optional<Cursor> cursor = findCursor(document, parameters.position);
    return cursor && (includesPython || !document.isPython)
               ? answer(*cursor, parameters)
               : nullptr;
  });
}

Server::Server(std::vector<std::string> includePaths, const Machine &machine,
               protocol::MessageHandler &handler)
    : handler(handler),
      sendDiagnostics(handler.outgoingNotification<json::Value>(
          "textDocument/publishDiagnostics")),
      workspace(std::move(includePaths)), machine(machine) {
  handler.method("initialize", this, &Server::onInitialize);
  handler.method("shutdown", this, &Server::onShutdown);
  handler.method("textDocument/inlayHint", this, &Server::onInlayHints);
  handler.notification("textDocument/didOpen", this, &Server::onOpen);
  handler.notification("textDocument/didChange", this, &Server::onChange);
  handler.notification("textDocument/didClose", this, &Server::onClose);
  handler.notification("workspace/didChangeWatchedFiles", this,
                       &Server::onDiskChange);
  route("textDocument/codeAction", [this](Document &document, auto &given) {
    return listFixes(workspace, document, given.range);
  });
  routeCursor(
      "textDocument/hover", [](auto &cursor, auto &) { return hover(cursor); },
      /*includesPython=*/true);
  routeCursor("textDocument/definition", [this](auto &cursor, auto &) {
    return goToDefinition(workspace, cursor);
  });
  routeCursor("textDocument/references", [this](auto &cursor, auto &given) {
    return listReferences(workspace, cursor, given.includesDefinition);
  });
  routeCursor("textDocument/prepareRename",
              [](auto &cursor, auto &) { return prepareRename(cursor); });
  routeCursor("textDocument/rename", [this](auto &cursor, auto &given) {
    return rename(workspace, cursor, given.newName);
  });
  routeCursor("textDocument/documentSymbol",
              [](auto &cursor, auto &) { return outline(cursor); });
  routeCursor("textDocument/completion", [this](auto &cursor, auto &) {
    return complete(workspace, cursor);
  });
  routeCursor("textDocument/signatureHelp",
              [](auto &cursor, auto &) { return helpWithSignature(cursor); });
}

void Server::onInitialize(const Greeting &greeting, Reply reply) {
  for (const std::string &folder : greeting.folders)
    workspace.addFolder(folder);
  json::Object capabilities{
      {"textDocumentSync",
       json::Object{
           {"openClose", true},
           {"change", static_cast<int>(protocol::TextDocumentSyncKind::Full)}}},
      {"codeActionProvider",
       json::Object{
           {"codeActionKinds", json::Array{protocol::CodeAction::kQuickFix}}}},
      {"completionProvider",
       json::Object{{"triggerCharacters", json::Array{"."}}}},
      {"signatureHelpProvider",
       json::Object{{"triggerCharacters", json::Array{"(", ","}}}},
      {"renameProvider", json::Object{{"prepareProvider", true}}},
      {"definitionProvider", true},
      {"documentSymbolProvider", true},
      {"hoverProvider", true},
      {"inlayHintProvider", true},
      {"referencesProvider", true}};
  reply(json::Object{{"serverInfo", json::Object{{"name", "tilec"}}},
                     {"capabilities", std::move(capabilities)}});
}

void Server::onOpen(const Parameters &parameters) {
  if (!parameters.text)
    return;
  states[parameters.uri].isPython =
      parameters.language == "python" || parameters.uri.ends_with(".py");
  onChange(parameters);
}

void Server::onChange(const Parameters &parameters) {
  auto found = states.find(parameters.uri);
  if (found == states.end() || !parameters.text)
    return;
  found->second.version = parameters.version;
  outdate(workspace.update(parameters.uri, *parameters.text,
                           found->second.isPython));
}

void Server::onClose(const Parameters &parameters) {
  auto found = states.find(parameters.uri);
  if (found == states.end())
    return;
  outdate(parameters.uri);
  erase(unchecked, parameters.uri);
  outdate(
      workspace.update(parameters.uri, std::nullopt, found->second.isPython));
  states.erase(found);
  sendDiagnostics(
      json::Object{{"uri", parameters.uri}, {"diagnostics", json::Array()}});
}

void Server::outdate(ArrayRef<std::string> uris) {
  for (const std::string &uri : reverse(uris)) {
    State &state = states.at(uri);
    state.hints.reset();
    for (auto &[range, reply] : std::exchange(state.waiting, {}))
      reply(make_error<protocol::LSPError>("the text has changed",
                                           ErrorCode::ContentModified));
    if (jobUri == uri)
      job.reset();
    erase(unchecked, uri);
    unchecked.push_back(uri);
  }
}

void Server::onInlayHints(const Parameters &parameters, Reply reply) {
  auto found = states.find(parameters.uri);
  if (found == states.end())
    return reply(nullptr);
  State &state = found->second;
  if (state.hints)
    return reply(formatInlays(*workspace.find(parameters.uri), *state.hints,
                              parameters.range));
  state.waiting.emplace_back(parameters.range, std::move(reply));
}

void Server::publish(const std::string &uri) {
  Document &document = *workspace.find(uri);
  const State &state = states.at(uri);
  json::Array diagnostics = listDiagnostics(workspace, document);
  if (state.hints)
    append_range(diagnostics, formatCliffs(document, *state.hints));
  sendDiagnostics(json::Object{{"uri", uri},
                               {"version", state.version},
                               {"diagnostics", std::move(diagnostics)}});
}

void Server::startJob(const std::string &uri) {
  jobUri = uri;
  job.emplace([&](raw_ostream &out) {
    findHints(*workspace.find(uri), machine, [&](const Hint &hint) {
      out << formatv("{0}\n", toJSON(hint)).str();
    });
  });
}

void Server::finishJob() {
  State &state = states.at(jobUri);
  std::vector<Hint> &hints = state.hints.emplace();
  for (StringRef line : split(job->getOutput(), '\n'))
    if (std::optional<Hint> hint = expectedToOptional(json::parse<Hint>(line));
        hint && !is_contained(hints, *hint))
      hints.push_back(*hint);
  job.reset();
  if (any_of(hints,
             [](const Hint &hint) { return hint.kind != Hint::Kind::Fact; }))
    publish(jobUri);
  for (auto &[range, reply] : std::exchange(state.waiting, {}))
    reply(formatInlays(*workspace.find(jobUri), hints, range));
}

void Server::workWhileIdle() {
  while (true) {
    // A buffer that the editor asks about is on its screen.
    auto unhinted = find_if(
        states, [](const auto &each) { return !each.second.waiting.empty(); });
    if (unhinted == states.end())
      unhinted =
          find_if(states, [](const auto &each) { return !each.second.hints; });
    int patience = !job && unhinted != states.end() ? kPauseMilliseconds : -1;
    std::array<pollfd, 2> sources{
        {{STDIN_FILENO, POLLIN, 0},
         {job ? job->getDescriptor() : -1, POLLIN, 0}}};
    if (poll(sources.data(), sources.size(), unchecked.empty() ? patience : 0) <
        0)
      continue;
    if (sources[0].revents)
      return;
    if (!unchecked.empty()) {
      publish(unchecked.back());
      unchecked.pop_back();
    } else if (!job) {
      startJob(unhinted->first);
    } else if (!job->read()) {
      finishJob();
    }
  }
}

namespace {

/// Reads as LLVM does, but has the server work while it waits.
class Input final : public protocol::JSONTransportInput {
public:
  Input() : file(stdin) {
    // What lay in a buffer would not wake `poll`.
    setvbuf(stdin, nullptr, _IONBF, 0);
  }

  bool hasError() const override { return file.hasError(); }
  bool isEndOfInput() const override { return file.isEndOfInput(); }
  LogicalResult readDelimitedMessage(std::string &) override {
    return failure();
  }
  LogicalResult readStandardMessage(std::string &message) override {
    server->workWhileIdle();
    if (failed(file.readStandardMessage(message)) || isTooDeep(message))
      return failure();
    last = message;
    return success();
  }

  /// The transport also stops at a message that makes no sense.
  bool wasToldToExit() const {
    std::optional<json::Value> message = expectedToOptional(json::parse(last));
    return message && message->getAsObject() &&
           message->getAsObject()->getString("method") == "exit";
  }

  Server *server = nullptr;

private:
  /// LLVM's parser recurses, with no limit.
  static bool isTooDeep(StringRef message) {
    constexpr int kDeepest = 256;
    int depth = 0;
    bool isQuoted = false;
    for (size_t i = 0; i < message.size() && depth <= kDeepest; ++i) {
      isQuoted ^= message[i] == '"';
      if (isQuoted)
        i += message[i] == '\\';
      else
        depth += StringRef("[{").contains(message[i]) -
                 StringRef("]}").contains(message[i]);
    }
    return depth > kDeepest;
  }

  protocol::JSONTransportInputOverFile file;
  std::string last;
};

} // namespace

void serve(std::vector<std::string> includePaths, const Machine &machine) {
  auto owned = std::make_unique<Input>();
  Input &input = *owned;
  protocol::JSONTransport transport(std::move(owned), outs());
  protocol::MessageHandler handler(transport);
  Server server(std::move(includePaths), machine, handler);
  input.server = &server;
  // It fails when the input ends.
  while (!errorToBool(transport.run(handler)) && !input.wasToldToExit())
    continue;
}

} // namespace tilec::lsp
