import pytest
import torch

import tilec.triton

HAS_GPU = torch.cuda.is_available()


@pytest.fixture(autouse=True, scope="session")
def own_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name)))
        yield


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def device():
    """A GPU if there is one, and else the simulator of one, with tilec enabled strictly."""
    # With no checks of bounds, the simulator runs the very code that a GPU would.
    with tilec.triton.enabled(strict=True, simulate=True, check=False):
        yield "cuda" if HAS_GPU else "cpu"
