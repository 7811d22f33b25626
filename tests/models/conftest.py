import gc
import shutil
from functools import partial

import huggingface_hub.constants
import pytest

from tests.models import tiny


@pytest.fixture(autouse=True)
def quick_collections():
    """Freeing a model may collect garbage, which need not visit all that the suite has imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def reference():
    return tiny.model()


@pytest.fixture
def candidate(reference):
    return tiny.nudged(reference)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """`reference` and `candidate` as they are on disk."""
    root = tmp_path_factory.mktemp("models")
    return tiny.save(tiny.model(), root / "base"), tiny.save(
        tiny.nudged(tiny.model()), root / "tuned"
    )


@pytest.fixture(autouse=True)
def publish(monkeypatch, tmp_path_factory):
    """Takes the hub offline. Gives a function that puts a folder in its cache under a name."""
    cache = tmp_path_factory.mktemp("hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    def put(name, folder, branch="main", commit="a" * 40):
        repository = cache / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / branch).write_text(commit)

    return put


@pytest.fixture
def command(command):
    """Runs `kullback models`."""
    return partial(command, "models")
