"""The language server, as clients that others wrote meet it. `tilec` is the one on PATH."""

import pytest
import pytest_lsp
from editor import Editor
from lsprotocol import types


@pytest.fixture(autouse=True, scope="session")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=["tilec", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient, tmp_path):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(types.InitializeParams(capabilities=capabilities, root_uri=tmp_path.as_uri()))
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path)
