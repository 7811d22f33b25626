"""Optional dependencies: a missing one is reported with the command that installs it."""

from importlib.util import find_spec


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require(extra: str, *modules: str) -> None:
    """Raise unless each of `modules`, which `kullback[extra]` brings, can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f"this needs {', '.join(missing)}, from the extra kullback[{extra}]; "
            f'in a clone of kullback, run: pip install ".[{extra}]"'
        )
