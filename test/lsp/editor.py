"""Buffers on top of a client. A `‸` in a text is the cursor."""

import asyncio
import textwrap

from lsprotocol import types

MATMUL = """
@kernel
def matmul(a: Tensor[T, M, K], b: Tensor[T, K, N], c: Out[T, M, N], BM: const = 128):
    '''Multiplies two matrices.'''
    for m, n in grid(tiles(M, BM), tiles(N, 256)):
        acc = zeros([m, n], f32)
        for k in tiles(K, 64):
            acc += a[m, k] @ b[k, n]
        c[m, n] = acc.to(T)
"""


def in_grid(*lines):
    head = "@kernel\ndef k(x: Tensor[f32, N], y: Out[f32, N]):\n    for n in grid(tiles(N, 64)):\n"
    return head + "".join(f"        {line}\n" for line in lines)


def find_offset(text, position):
    lines = text.split("\n")
    before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return sum(len(line) + 1 for line in lines[: position.line]) + len(before)


def cut(text, span):
    return text[find_offset(text, span.start) : find_offset(text, span.end)]


def apply(text, edits):
    for edit in reversed(sorted(edits, key=lambda edit: edit.range.start)):  # noqa: C413
        text = text[: find_offset(text, edit.range.start)] + edit.new_text + text[find_offset(text, edit.range.end) :]
    return text


class Buffer:
    def __init__(self, client, uri):
        self.client, self.uri, self.version = client, uri, 0
        self.id = types.TextDocumentIdentifier(uri)

    def set(self, marked):
        marked = textwrap.dedent(marked).lstrip("\n")
        *lines, last = marked.partition("‸")[0].split("\n")
        self.text = marked.replace("‸", "")
        self.cursor = types.Position(len(lines), len(last.encode("utf-16-le")) // 2)
        self.version += 1
        self.client.diagnostics.pop(self.uri, None)

    def change(self, marked):
        self.set(marked)
        document = types.VersionedTextDocumentIdentifier(uri=self.uri, version=self.version)
        change = types.TextDocumentContentChangeWholeDocument(self.text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close(self):
        self.client.diagnostics.pop(self.uri, None)
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    async def diagnostics(self):
        async with asyncio.timeout(60):
            while self.uri not in self.client.diagnostics:
                await asyncio.sleep(0.002)
        return self.client.diagnostics[self.uri]

    async def errors(self):
        """What each underlines, and its message."""
        return [(cut(self.text, each.range), each.message) for each in await self.diagnostics() if each.severity == 1]

    async def fixes(self):
        """Each one's title, and the text after it."""
        first = (await self.diagnostics())[0]
        request = types.CodeActionParams(self.id, first.range, types.CodeActionContext([first]))
        actions = await self.client.text_document_code_action_async(request)
        return {each.title: apply(self.text, each.edit.changes[self.uri]) for each in actions}

    async def hover(self):
        found = await self.client.text_document_hover_async(types.HoverParams(self.id, self.cursor))
        return found and found.contents.value

    async def definition(self):
        return await self.client.text_document_definition_async(types.DefinitionParams(self.id, self.cursor))

    async def references(self, with_definition=True):
        context = types.ReferenceContext(with_definition)
        request = types.ReferenceParams(context=context, text_document=self.id, position=self.cursor)
        return await self.client.text_document_references_async(request)

    async def rename(self, name):
        await self.client.text_document_prepare_rename_async(types.PrepareRenameParams(self.id, self.cursor))
        return (await self.client.text_document_rename_async(types.RenameParams(self.id, self.cursor, name))).changes

    async def completions(self):
        found = await self.client.text_document_completion_async(types.CompletionParams(self.id, self.cursor))
        return {each.label: each for each in found.items}

    async def signature(self):
        """Its label, and the parameter that is being typed."""
        found = await self.client.text_document_signature_help_async(types.SignatureHelpParams(self.id, self.cursor))
        if not found:
            return None
        label, parameters = found.signatures[0].label, found.signatures[0].parameters
        start, end = parameters[found.active_parameter].label if found.active_parameter < len(parameters) else (0, 0)
        return label, label.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")

    async def outline(self):
        return await self.client.text_document_document_symbol_async(types.DocumentSymbolParams(self.id))

    async def hints(self):
        """By the text of their lines."""
        whole = types.Range(types.Position(0, 0), types.Position(self.text.count("\n"), 0))
        found = await self.client.text_document_inlay_hint_async(types.InlayHintParams(self.id, whole))
        return {self.text.split("\n")[each.position.line].strip(): each for each in found}


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def save(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def open(self, marked, name="größe 1.tile"):
        """Nothing is saved."""
        buffer = Buffer(self.client, name if ":" in name else (self.folder / name).as_uri())
        buffer.set(marked)
        language = "python" if name.endswith(".py") else "tile"
        item = types.TextDocumentItem(buffer.uri, language, buffer.version, buffer.text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return buffer
