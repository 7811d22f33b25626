import gc

import huggingface_hub.constants
import pytest


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """TRL's trainers report to the hub when they are built, and write where they are run."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_full_collections(monkeypatch):
    """A trainer asks for one at each start, which takes far longer than these runs do."""
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
