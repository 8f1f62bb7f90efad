"use strict";
// Starts `tilec lsp` at the first file that has kernels, and keeps it told of the buffers.

const vscode = require("vscode");
const { Connection } = require("./connection");
const { registerProviders, toDiagnostic } = require("./providers");

const isServed = (document) => ["tile", "python"].includes(document.languageId);
const hasKernels = (document) =>
  document.languageId === "tile" || (document.languageId === "python" && document.getText().includes("tilec"));

/** Returns what stops it. */
function startServer(log) {
  const { workspace } = vscode;
  const settings = workspace.getConfiguration("tilec");
  const folders = workspace.workspaceFolders ?? [];
  const expand = (path) => path.replaceAll("${workspaceFolder}", folders[0]?.uri.fsPath ?? ".");
  const command = expand(settings.get("path"));
  const args = ["lsp", "--gpu", settings.get("gpu"), ...settings.get("include").flatMap((folder) => ["-I", expand(folder)])];
  const diagnostics = vscode.languages.createDiagnosticCollection("tilec");
  const connection = new Connection(command, args, folders[0]?.uri.fsPath, {
    onNotice: (_, params) => diagnostics.set(vscode.Uri.parse(params.uri), params.diagnostics.map(toDiagnostic)),
    onLog: (text) => log.append(text),
    onEnd: (why) =>
      vscode.window.showErrorMessage(`'${command} lsp' ${why}. See the setting tilec.path, and the output 'tilec'.`),
  });
  const workspaceFolders = folders.map(({ uri, name }) => ({ uri: uri.toString(), name }));
  connection.request("initialize", { processId: process.pid, capabilities: {}, workspaceFolders });

  const tell = (method, document, more = {}, params = {}) => {
    const textDocument = { uri: document.uri.toString(), version: document.version, ...more };
    if (isServed(document)) connection.notify(`textDocument/${method}`, { textDocument, ...params });
  };
  const open = (document) => tell("didOpen", document, { languageId: document.languageId, text: document.getText() });
  workspace.textDocuments.forEach(open);
  const watcher = workspace.createFileSystemWatcher("**/*.tile");
  for (const on of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete])
    on(() => connection.notify("workspace/didChangeWatchedFiles", { changes: [] }));

  return vscode.Disposable.from(
    connection,
    diagnostics,
    watcher,
    ...registerProviders(connection),
    workspace.onDidOpenTextDocument(open),
    workspace.onDidCloseTextDocument((document) => tell("didClose", document)),
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0 && isServed(document))
        tell("didChange", document, {}, { contentChanges: [{ text: document.getText() }] });
    }),
  );
}

function activate(context) {
  const { workspace } = vscode;
  const log = vscode.window.createOutputChannel("tilec");
  let server;
  const startFor = (document) => {
    if (!server && hasKernels(document)) server = startServer(log);
  };
  const restart = () => {
    server?.dispose();
    server = undefined;
    workspace.textDocuments.forEach(startFor);
  };
  restart();
  context.subscriptions.push(
    log,
    { dispose: () => server?.dispose() },
    workspace.onDidOpenTextDocument(startFor),
    workspace.onDidChangeTextDocument(({ document }) => startFor(document)),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tilec") && restart()),
    workspace.onDidChangeWorkspaceFolders(restart),
    vscode.commands.registerCommand("tilec.restart", restart),
  );
}

module.exports = { activate };
