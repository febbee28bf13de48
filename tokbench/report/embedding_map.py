"""A labelled map of embeddings. Labels stay text that the browser draws, so it finds a font for Chinese."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.cells import cell_len

from tokbench.display import excerpt
from tokbench.embeddings.projection import Map, Matrix, project
from tokbench.embeddings.vectors import Embeddings, load_embeddings
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, write_text
from tokbench.ownership import EMBEDDING_MAP
from tokbench.report.rendering import render

_FONT_SIZE = 14
_PAGE = (
    '<!doctype html>\n<html lang="zh">\n<meta charset="utf-8">\n<title>Embedding map</title>\n{}\n</html>\n'
)
# Where a label may go: ring after ring round its dot.
_PLACES = [
    (math.cos(turn), math.sin(turn), gap)
    for gap in range(5, 200, 9)
    for turn in np.radians([0, 180, 270, 90, 315, 45, 225, 135])
]


@dataclass(frozen=True, repr=False)
class Picture:
    """A map, which shows itself in a notebook."""

    svg: str

    def _repr_svg_(self) -> str:
        return self.svg


def plot_embeddings(
    embeddings: Embeddings | PathLike,
    path: PathLike | None = None,
    texts: Sequence[str] = (),
    *,
    top: int = 150,
) -> Picture:
    """Map `texts` and their neighbours, or else the most used tokens. A `path` gets it as SVG or HTML."""
    ending = ".svg" if path is None else Path(path).suffix.lower()
    if ending not in (".svg", ".html"):
        raise TokbenchError(f"A map is drawn by a browser, so {path} must end in .svg or .html.")
    svg = _draw_svg(project(load_embeddings(embeddings), texts, top))
    if path is not None:
        write_text(path, _PAGE.format(svg) if ending == ".html" else svg, EMBEDDING_MAP)
    return Picture(svg)


def _draw_svg(layout: Map) -> str:
    # Each label gets about the same room, however many there are.
    width = max(round(85 * math.sqrt(len(layout.labels))), 640)
    height = round(0.7 * width)
    shares = (layout.points - layout.points.min(axis=0)) / np.maximum(np.ptp(layout.points, axis=0), 1e-9)
    dots = ((0.07 + 0.86 * shares) * (width, height)).astype(float).round(1)
    labels = [_escape_label(label) for label in layout.labels]
    return render(
        "embedding_map.svg",
        width=width,
        height=height,
        font_size=_FONT_SIZE,
        marks=list(zip(labels, dots.tolist(), _place_labels(labels, dots, width, height), strict=True)),
        chosen=layout.chosen,
    )


def _escape_label(label: str) -> str:
    """Spaces show, and nothing is left that XML forbids."""
    return excerpt(label, 20).replace(" ", "·").replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def _place_labels(
    labels: list[str], dots: Matrix, width: float, height: float
) -> list[tuple[float, float, bool]]:
    """Each label's nearest centre that covers no dot or earlier label, and whether it needs a leader line."""
    across, down, gaps = np.array(_PLACES).T
    centres, reaches, places = list(dots), [np.array([3.0, 3.0])] * len(dots), []
    for label, dot in zip(labels, dots, strict=True):
        reach = np.array([cell_len(label) * (0.31 if label.isascii() else 0.26), 0.62]) * _FONT_SIZE
        options = dot + np.column_stack([across, down]) * (reach + gaps[:, None])
        clashes = (np.abs(options[:, None] - centres) < reach + reaches).all(axis=2).sum(axis=1)
        clashes += 9 * ((options < reach) | (options + reach > (width, height))).any(axis=1)
        best = clashes.argmin()
        centres.append(options[best])
        reaches.append(reach)
        places.append((round(options[best, 0], 1), round(options[best, 1], 1), gaps[best] > gaps[0]))
    return places
