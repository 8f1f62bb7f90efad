"use strict";
// Each of the server's features, in VS Code's types. Its kinds and severities count from 0, and the protocol's from 1.

const vscode = require("vscode");

const CONTENT_MODIFIED = -32801;
const TILE = { language: "tile" };
const BOTH = [TILE, { language: "python" }];

const toPosition = ({ line, character }) => new vscode.Position(line, character);
const toRange = ({ start, end }) => new vscode.Range(toPosition(start), toPosition(end));
const toLocation = ({ uri, range }) => new vscode.Location(vscode.Uri.parse(uri), toRange(range));
const toMarkdown = (content) => content && new vscode.MarkdownString(content.value);
const toEdit = ({ range, newText }) => new vscode.TextEdit(toRange(range), newText);
const fromPosition = ({ line, character }) => ({ line, character });
const fromRange = ({ start, end }) => ({ start: fromPosition(start), end: fromPosition(end) });

function toDiagnostic({ range, message, severity, source, relatedInformation = [] }) {
  return Object.assign(new vscode.Diagnostic(toRange(range), message, severity - 1), {
    source,
    relatedInformation: relatedInformation.map(
      (each) => new vscode.DiagnosticRelatedInformation(toLocation(each.location), each.message),
    ),
  });
}

function toWorkspaceEdit({ changes }) {
  const edit = new vscode.WorkspaceEdit();
  for (const [uri, edits] of Object.entries(changes)) edit.set(vscode.Uri.parse(uri), edits.map(toEdit));
  return edit;
}

function toAction({ title, edit, diagnostics }) {
  const action = new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix);
  return Object.assign(action, { edit: toWorkspaceEdit(edit), diagnostics: diagnostics.map(toDiagnostic) });
}

function toSymbol({ name, detail = "", kind, range, selectionRange, children = [] }) {
  const symbol = new vscode.DocumentSymbol(name, detail, kind - 1, toRange(range), toRange(selectionRange));
  return Object.assign(symbol, { children: children.map(toSymbol) });
}

function toCompletion({ label, kind, detail, sortText, documentation, additionalTextEdits = [] }) {
  return Object.assign(new vscode.CompletionItem(label, kind - 1), {
    detail,
    sortText,
    documentation: toMarkdown(documentation),
    additionalTextEdits: additionalTextEdits.map(toEdit),
  });
}

function toSignatureHelp({ signatures, activeParameter }) {
  const toSignature = ({ label, documentation, parameters }) =>
    Object.assign(new vscode.SignatureInformation(label, toMarkdown(documentation)), {
      parameters: parameters.map((each) => new vscode.ParameterInformation(each.label)),
    });
  return Object.assign(new vscode.SignatureHelp(), { signatures: signatures.map(toSignature), activeParameter });
}

const toHover = ({ contents, range }) => new vscode.Hover(toMarkdown(contents), toRange(range));
const toHint = ({ position, label, ...rest }) => Object.assign(new vscode.InlayHint(toPosition(position), label), rest);
const each = (convert) => (results) => results.map(convert);

/** Returns what to dispose of. */
function registerProviders(connection) {
  async function ask(method, document, params, convert) {
    try {
      const textDocument = { uri: document.uri.toString() };
      const result = await connection.request(`textDocument/${method}`, { textDocument, ...params });
      return result && convert(result);
    } catch (error) {
      throw error.code === CONTENT_MODIFIED ? new vscode.CancellationError() : error;
    }
  }
  const at = (method, convert, more) => (document, position, detail) =>
    ask(method, document, { position: fromPosition(position), ...more?.(detail) }, convert);
  const over = (method, convert) => (document, range) => ask(method, document, { range: fromRange(range) }, convert);

  const { languages } = vscode;
  const provideCompletionItems = at("completion", ({ items }) => items.map(toCompletion));
  return [
    languages.registerHoverProvider(BOTH, { provideHover: at("hover", toHover) }),
    languages.registerCodeActionsProvider(BOTH, { provideCodeActions: over("codeAction", each(toAction)) }),
    languages.registerInlayHintsProvider(BOTH, { provideInlayHints: over("inlayHint", each(toHint)) }),
    languages.registerDefinitionProvider(TILE, { provideDefinition: at("definition", toLocation) }),
    languages.registerCompletionItemProvider(TILE, { provideCompletionItems }, "."),
    languages.registerReferenceProvider(TILE, {
      provideReferences: at("references", each(toLocation), (context) => ({ context })),
    }),
    languages.registerRenameProvider(TILE, {
      prepareRename: at("prepareRename", toRange),
      provideRenameEdits: at("rename", toWorkspaceEdit, (newName) => ({ newName })),
    }),
    languages.registerSignatureHelpProvider(TILE, { provideSignatureHelp: at("signatureHelp", toSignatureHelp) }, "(", ","),
    languages.registerDocumentSymbolProvider(TILE, {
      provideDocumentSymbols: (document) => ask("documentSymbol", document, {}, each(toSymbol)),
    }),
  ];
}

module.exports = { registerProviders, toDiagnostic };
