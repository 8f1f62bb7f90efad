/// The answers to an editor's requests. Each throws an `Error` to refuse.

#ifndef TILEC_TOOLS_TILEC_LSP_FEATURES_H
#define TILEC_TOOLS_TILEC_LSP_FEATURES_H

#include "tools/tilec/lsp/Workspace.h"

namespace tilec::lsp {

// Diagnostics.cpp
json::Array listDiagnostics(const Workspace &workspace, Document &document);
json::Array listFixes(const Workspace &workspace, Document &document,
                      protocol::Range range);

// Hover.cpp
json::Value hover(const Cursor &cursor);
/// What `symbol` was last seen to hold before the cursor; null if nothing.
const Observation *findLastValue(const Cursor &cursor,
                                 const syntax::Symbol &symbol);

// Navigation.cpp
json::Value goToDefinition(const Workspace &workspace, const Cursor &cursor);
json::Value listReferences(Workspace &workspace, const Cursor &cursor,
                           bool includesDefinition);
json::Value prepareRename(const Cursor &cursor);
json::Value rename(Workspace &workspace, const Cursor &cursor, StringRef name);
json::Value outline(const Cursor &cursor);

// Completion.cpp
json::Value complete(const Workspace &workspace, const Cursor &cursor);
json::Value helpWithSignature(const Cursor &cursor);

} // namespace tilec::lsp

#endif // TILEC_TOOLS_TILEC_LSP_FEATURES_H
