"""Install the last commit as a stranger would, in fresh environments: `make installs`."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
OLDEST_PYTHON, NEWEST_PYTHON = PROJECT["requires-python"].removeprefix(">="), "3.15"

CORE = """
import numpy as np
from scipy.stats import norm, t
from kullback import *
x = np.random.default_rng(0).normal(size=200)
estimate(x, x + 1), pairwise([[0.5, 0.5]]), divergence(norm(), t(3))
divergence([1], [2], kb.bregman.Generator(lambda x, xp: xp.cosh(x), elementwise=True))
kb.bregman.project([1, 2], kb.bregman.Burg(), equalities=([[1, 1]], [1]))
kb.bounds.kl_inverse(0.1, 0.05), kb.processes.OrnsteinUhlenbeck.fit(x[1:] + x[:-1], 1)
"""
LOSS = """
distillation = kb.losses.distillation
import torch
distillation(torch.zeros(2, 3), torch.eye(2, 3, requires_grad=True)).backward()
"""
# What each extra is for: the arguments of a command, or else Python.
USES = [
    ("", ["arrays", "p.npy", "p.npy"]),
    ("torch", LOSS),
    ("gpu", "import kullback.engines.gpu"),
    ("trl", "from kullback.integrations.trl import DistillationTrainer, GKDTrainer"),
    ("models", ["models", "model", "q8_0", "--max-tokens", "99", "--html", "models.html"]),
    ("tables", ["tables", "--example", "--html", "tables.html"]),
    ("cluster", "kb.bregman.KMeans(2).fit([[0], [1], [9]])"),
    ("plot", "kb.plot.tangent(kb.bregman.Burg())"),
]
# These need no extra, or cannot be written without theirs, so each runs in one environment only.
ALSO = {"": CORE, "dask": "import dask.array as da; kb.entropy(da.full((4, 2), 0.5)).compute()"}
EXTRAS = [*(extra for extra, _ in USES if extra), "dask"]
INPUTS = """
import importlib.util, numpy
numpy.save("p.npy", [0.5, 0.5])
if importlib.util.find_spec("transformers"):
    import tiny
    tiny.save(tiny.model(), "model")
"""


def run(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True)


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, folder, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def sources(clone):
    run("uv", "build", "--quiet", cwd=clone)  # the wheel is built from the sdist
    return {"wheel": next(clone.glob("dist/*.whl")).as_uri(), "git": f"git+{clone.as_uri()}"}


def lowest(extra, clone):
    """A file that pins the lowest version of each direct dependency that the others allow."""
    pins = clone / f"lowest-{extra}.txt"
    choice = ["--extra", extra, "--resolution", "lowest-direct", "--python-version", OLDEST_PYTHON]
    run("uv", "pip", "compile", "--quiet", "pyproject.toml", *choice, "-o", pins, cwd=clone)
    return pins


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs into the test's own environment, and gives the folder of its programs."""
    # Each lies where the last one did, so that Python need not compile PyTorch's modules again.
    environment = tmp_path.parent / "environment"
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path.parent / "bytecode"))

    def pip_install(*arguments, python=NEWEST_PYTHON):
        run("uv", "venv", "--quiet", "--allow-existing", "-p", python, environment, cwd=tmp_path)
        run("uv", "pip", "install", "--quiet", "-p", environment, *arguments, cwd=tmp_path)
        return environment / "bin"

    yield pip_install
    shutil.rmtree(environment)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("extra", ["", *EXTRAS], ids=lambda extra: extra or "bare")
def test_alone(extra, source, sources, install, tmp_path):
    try_uses(extra, install(f"kullback[{extra}] @ {sources[source]}"), tmp_path)


@pytest.mark.parametrize("extra", EXTRAS)
def test_alone_on_lowest_versions(extra, clone, install, tmp_path):
    programs = install(f"{clone}[{extra}]", "-c", lowest(extra, clone), python=OLDEST_PYTHON)
    try_uses(extra, programs, tmp_path)


def try_uses(extra, programs, tmp_path):
    """An extra serves its own uses. Any other use works too, or names the extra that it needs."""
    shutil.copy(ROOT / "tests/models/tiny.py", tmp_path)
    run(programs / "python", "-c", INPUTS, cwd=tmp_path)
    if extra in ALSO:
        run(programs / "python", "-c", f"import kullback as kb\n{ALSO[extra]}", cwd=tmp_path)
    for needed, use in USES:
        if is_command := isinstance(use, list):
            command = [programs / "kullback", *use]
        else:
            command = [programs / "python", "-c", f"import kullback as kb\n{use}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        if done.returncode:
            assert needed not in ("", extra), done.stderr
            assert re.search(rf"pip install .*\[{needed}\]", done.stderr.splitlines()[-1])
            assert not is_command or (done.returncode == 2 and "Traceback" not in done.stderr)


def test_suite_on_lowest_versions(clone, install):
    programs = install(f"{clone}[test]", "-c", lowest("all", clone), python=OLDEST_PYTHON)
    run(programs / "pytest", "-q", "-n", "2", cwd=clone)


def test_suite_on_newest_versions(clone, install):
    run(install(f"{clone}[test]") / "pytest", "-q", "-n", "2", cwd=clone)
