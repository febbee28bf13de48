"""Find kinds by name. Built-in kinds arrive the way plug-ins do, and each loads on first use."""

from tokbench.errors import TokbenchError
from tokbench.plugins import KINDS, find_entry_points, is_ours, load_plugin
from tokbench.progress import log
from tokbench.trainers.kind import Kind


def kinds() -> dict[str, Kind]:
    """Every kind that loads. A broken plug-in is left out, with a note."""
    found = {}
    for name in find_entry_points(KINDS):
        try:
            found[name] = get_kind(name)
        except TokbenchError as error:
            log.warning("%s", error)
    return found


def get_kind(name: str) -> Kind:
    kind: Kind = load_plugin(KINDS, "kind", name, lambda loaded: isinstance(loaded, Kind))
    return kind


def is_built_in(kind: Kind) -> bool:
    point = find_entry_points(KINDS).get(kind.name)
    return point is not None and is_ours(point)
