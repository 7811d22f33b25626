"""What is imported is declared, and a missing extra is named. `make installs` tries it for real."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from kullback.extras import require

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
SOURCE = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
IMPORTED_AS = {"scikit_learn": "sklearn"}


def modules(requirements):
    """Those that the requirements bring by name, through other extras too."""
    for requirement in requirements:
        name, extras = re.match(r"([\w-]+)(?:\[(.*)\])?", requirement).groups("")
        if name == "kullback":
            yield from modules(each for extra in extras.split(",") for each in EXTRAS[extra])
        else:
            module = name.replace("-", "_")
            yield from (IMPORTED_AS.get(module, module), *extras.split(","))


def test_every_import_is_declared():
    imported = re.findall(r"^ *(?:import (\w+)|from (\w+)[\w.]* import )", SOURCE, re.M)
    foreign = {"".join(names) for names in imported} - {"kullback", *sys.stdlib_module_names}
    assert "numpy" in foreign
    declared = {*modules(PROJECT["dependencies"]), *modules(EXTRAS["all"])}
    assert foreign - declared <= {"jax"}  # which is imported only for its own arrays


def test_the_extra_that_an_error_names_brings_what_is_missing():
    calls = re.findall(r'\brequire\("(\w+)", "(.*)"\)', SOURCE)
    assert calls
    for extra, names in calls:
        assert set(names.split('", "')) <= set(modules(EXTRAS[extra]))


def test_a_missing_extra_is_named():
    with pytest.raises(ImportError, match=r'needs not_there, .* pip install "\.\[plot\]"'):
        require("plot", "numpy", "not_there")
