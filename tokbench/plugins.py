"""Entry points, through which built-in parts and other packages' plug-ins are found alike."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from tokbench.checks import unknown
from tokbench.errors import TokbenchError
from tokbench.progress import log

KINDS = "tokbench.tokenizers"


@cache
def find_entry_points(group: str) -> dict[str, EntryPoint]:
    """A group's entry points by name. Ours come first, so that no plug-in can take a built-in's name."""
    points: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=group), key=lambda point: not is_ours(point)):
        first = points.setdefault(point.name, point)
        if first.value != point.value:
            log.warning(
                'Ignored "%s" of %s: %s has that name.',
                point.name,
                _name_package(point),
                _name_package(first),
            )
    return points


def load_plugin(group: str, what: str, name: str, accepts: Callable[[Any], bool]) -> Any:
    """Import the object that is registered as `name`. It must have that name, and `accepts` must hold."""
    points = find_entry_points(group)
    point = points.get(name) or points.get(name.lower().replace("_", "-"))
    if point is None:
        raise unknown(what, name, points)
    try:
        loaded = point.load()
        if not accepts(loaded) or loaded.name != point.name:
            raise TypeError(f'it is not a tokbench.{what.title()} named "{point.name}"')
    except (Exception, SystemExit) as error:
        raise TokbenchError(
            f'The {what} "{point.name}" ({point.value}) is broken: {error}. '
            f"Mend or uninstall {_name_package(point)}."
        ) from error
    return loaded


def is_ours(point: EntryPoint) -> bool:
    return point.value.startswith("tokbench.")


def _name_package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
