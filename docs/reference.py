"""Write the site's reference from the code: `python docs/reference.py FOLDER`."""

import inspect
import sys
from importlib import import_module
from pathlib import Path

import typer

from kullback.cli import app

PACKAGES = """
    kullback kullback.bounds kullback.bregman kullback.distributions kullback.integrations.trl
    kullback.losses kullback.measures kullback.models kullback.plot kullback.processes
    kullback.reports.drift kullback.reports.models kullback.samples kullback.tables
""".split()  # noqa: SIM905


def public(package: str) -> dict[str, object]:
    """Its functions, then its classes. A package that imports lazily lists them in `__dir__`."""
    module = import_module(package)
    names = dir(module) if "__dir__" in vars(module) else module.__all__
    values = {name: getattr(module, name) for name in sorted(names, key=str.swapcase)}
    return {name: value for name, value in values.items() if callable(value)}


def package_page(package: str) -> str:
    parts = [f"{package}\n{'=' * len(package)}", f".. automodule:: {package}"]
    values, at_root = public(package), {} if package == "kullback" else public("kullback")
    if shared := [name for name, value in values.items() if at_root.get(name) is value]:
        parts.append("See also " + ", ".join(f":obj:`kullback.{name}`" for name in shared) + ".")
    parts += [_entry(name, values) for name in values if name not in shared]
    return "\n\n".join(parts) + "\n"


def _entry(name: str, values: dict[str, object]) -> str:
    if not inspect.isclass(kind := values[name]):
        return f".. autofunction:: {name}"
    # What it inherits from a class on the same page is a link away.
    parent = next((base for base in kind.__mro__[1:] if base in values.values()), object)
    members = [
        member
        for member, value in inspect.getmembers_static(kind)
        if _is_described(member, value)
        and inspect.getattr_static(parent, member, None) is not value
    ]
    lines = [f".. autoclass:: {name}"]
    if members:
        lines.append(f"   :members: {', '.join(members)}")
    if parent is not object:
        lines.append(f"\n   It has the members of :class:`{parent.__name__}`.")
    return "\n".join(lines)


def _is_described(name: str, member: object) -> bool:
    """Whether it is a public method or property of ours, with a docstring."""
    function = getattr(member, "fget", getattr(member, "func", member))
    ours = str(getattr(function, "__module__", "")).startswith("kullback.")
    return ours and bool(function.__doc__) and (name == "__call__" or not name.startswith("_"))


def commands_page() -> str:
    lines = [
        "# Commands",
        "",
        "The exit status is 0 when done, 1 if a gate failed, and 2 for bad input.",
    ]
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join(["kullback", name, *map(_spelling, arguments), "[OPTIONS]"])
        lines += ["", f"## kullback {name}", "", command.help, "", f"```text\n{usage}\n```", ""]
        lines += ["| Option | Meaning |", "|---|---|"]
        for each in command.params:
            default = f" Default: `{each.default}`." if _has_default(each) else ""
            lines.append(f"| `{_spelling(each)}` | {each.help}{default} |")
    return "\n".join(lines) + "\n"


def _has_default(parameter) -> bool:
    return parameter.default is not None and parameter.default is not False


def _spelling(parameter) -> str:
    if parameter.param_type_name == "argument":
        return parameter.name.upper() + "..." * (parameter.nargs == -1)
    if parameter.is_flag:
        return parameter.opts[0]
    return f"{parameter.opts[0]} {parameter.metavar or 'VALUE'}"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "commands.md").write_text(commands_page(), "utf-8")
    for package in PACKAGES:
        (folder / f"{package}.rst").write_text(package_page(package), "utf-8")
