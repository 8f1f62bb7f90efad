"""Neovim with the manual's lines, and the extension for VS Code."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from editor import MATMUL

ROOT = Path(__file__).resolve().parents[2]

SESSION = """
local function await(ask)
  assert(vim.wait(60000, function() return #ask() > 0 end))
  return ask()
end
local seen = { error = await(function() return vim.diagnostic.get(0) end)[1].message }
vim.fn.search("größ\\\\>")
vim.lsp.buf.code_action({ apply = true })
await(function() return vim.fn.search("größ\\\\>", "n") == 0 and { true } or {} end)
vim.lsp.buf.rename("幅")
await(function() return vim.fn.search("größe", "n") == 0 and { true } or {} end)
seen.hints = vim.tbl_map(function(each) return each.inlay_hint.label end, await(function()
  return vim.lsp.inlay_hint.get({ bufnr = 0 })
end))
seen.text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\\n")
io.stdout:write(vim.json.encode(seen))
"""


def test_neovim_fixes_renames_and_shows_hints(tmp_path, monkeypatch):
    [settings] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)
    right = MATMUL.replace("acc", "größe").replace("c[m, n] =", '"🙂"; c[m, n] =')
    (tmp_path / "init.lua").write_text(settings)
    (tmp_path / "session.lua").write_text(SESSION)
    (tmp_path / "ü 1.tile").write_text(right.replace("größe.to", "größ.to"))
    for name in ("CONFIG", "DATA", "STATE", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path))
    command = ["nvim", "--headless", "-n", "-u", "init.lua", "ü 1.tile", "+luafile session.lua", "+qa!"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200, check=True)
    assert done.stdout, done.stderr
    seen = json.loads(done.stdout)
    assert seen["error"] == "unknown name 'größ'; did you mean 'größe'?"
    assert seen["text"] == right.replace("größe", "幅").rstrip("\n")
    assert any("WGMMA" in label for label in seen["hints"])


CLIENT = """
const { Connection } = require("./extension/connection");
const connection = new Connection("tilec", ["lsp"], ".", {
  onLog: console.error,
  onEnd: console.error,
  onNotice: async (_, { uri, diagnostics }) => {
    const refusal = await connection.request("textDocument/rename", { textDocument: { uri } }).catch((error) => error);
    console.log(JSON.stringify([diagnostics[0].message, refusal.code]));
    connection.dispose();
  },
});
connection.notify("textDocument/didOpen", { textDocument: { uri: "untitled:1", text: "\\nx = 行列" } });
"""


def test_the_extension_packs_whole_and_reaches_the_server(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/make_vsix.py", tmp_path / "tilec.vsix"], check=True)
    zipfile.ZipFile(tmp_path / "tilec.vsix").extractall(tmp_path)
    manifest = (tmp_path / "extension/package.json").read_text()
    assert all((tmp_path / "extension" / name).is_file() for name in re.findall(r'"\./(.*?)"', manifest))
    assert f'version = "{json.loads(manifest)["version"]}"' in (ROOT / "pyproject.toml").read_text()
    for script in (tmp_path / "extension").glob("*.js"):
        subprocess.run(["node", "--check", script], check=True)
    done = subprocess.run(["node", "-e", CLIENT], cwd=tmp_path, capture_output=True, text=True, timeout=60, check=True)
    assert json.loads(done.stdout) == ["unknown name '行列'; define it, import it or make it a parameter", -32803]


def test_the_grammar_knows_every_type():
    grammar = json.loads((ROOT / "editors/vscode/tile.tmLanguage.json").read_text())
    patterns = [each["match"] for each in grammar["patterns"] if re.match("support|constant.l", each.get("name", ""))]
    names = re.findall(r"^(\w+)(?::| =) _Any$", (ROOT / "python/tilec/_builtins.pyi").read_text(), re.MULTILINE)
    assert len(names) > 15 and [name for name in names if not re.fullmatch("|".join(patterns), name)] == []
