import sys

import pytest

from kullback.cli import main
from tests.models import tiny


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


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `kullback models`, and gives its status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["kullback", "models", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
