"""How the report writes numbers."""

from typing import TYPE_CHECKING

from tokbench.display import counted

if TYPE_CHECKING:
    from tokbench.evaluation.results import Extent


def percent(share: float) -> str:
    """Rounding never makes some look like none, or most like all."""
    if not 0 < share < 1:
        return f"{share:.0%}"
    if share < 0.0001:
        return "<0.01%"
    return f"{share:.2%}" if share < 0.01 else f"{min(share, 0.999):.1%}"


def gap(share: float) -> str:
    if abs(share) < 0.01:
        return f"{share:+.2%}"
    return f"{share:+.1%}" if share < 1 else f"{share:+.0%}"


def megabytes(size: float) -> str:
    if size < 1e4:
        return counted(round(size), "byte")
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def brief(number: float, digits: int = 3) -> str:
    for size, mark in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.{digits}g}{mark}"
    return f"{number:g}"


def flops(count: float) -> str:
    return f"{count / 1e6:,.2f} M"


def extent(text: "Extent") -> str:
    counts = [counted(text.documents, text.unit), counted(text.characters, "character")]
    return ", ".join([*counts, megabytes(text.bytes)])
