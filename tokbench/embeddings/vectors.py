"""Vectors for a tokenizer's tokens, and for texts."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Counts, Offsets
from tokbench.checks import check_whole
from tokbench.datasets import bundle
from tokbench.datasets.names import make_keys
from tokbench.display import excerpt
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.tokenizers import Tokenizer, TokenizerLike, load
from tokbench.tokenizers.metadata import Metadata

Vectors = NDArray[np.float32]

LAYOUT = bundle.Layout("embed train", ".npy", ".embed.json", (".vec", ".counts.npy", ".tokenizer"))


class Neighbour(NamedTuple):
    token: str
    id: int
    similarity: float


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """`vectors[id]` is a token's vector, and `counts[id]` its uses in training. Both are 0 if it has none."""

    tokenizer: Tokenizer
    vectors: Vectors
    counts: Counts
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"<{len(self.trained):,} vectors of {self.vectors.shape[1]} dimensions>"

    @cached_property
    def trained(self) -> Offsets:
        """The ids that have a vector, the most used first."""
        return np.argsort(-self.counts, kind="stable")[: np.count_nonzero(self.counts)]

    def ids_of(self, text: str) -> list[int]:
        """The token of that name, or else the text's tokens; either way only those that have a vector."""
        named = self.tokenizer.token_to_id(text)
        ids = [named] if named is not None and self.counts[named] else self.tokenizer.encode(text)
        if not (known := [id for id in ids if self.counts[id]]):
            raise TokbenchError(
                f'No token of "{excerpt(text)}" has a vector: in training they were too rare, or never seen. '
                "Try other words, or train with a lower --min-count."
            )
        return known

    def vector(self, text: str) -> Vectors:
        """A token's vector, or the mean of a text's tokens' vectors."""
        mean: Vectors = self.vectors[self.ids_of(text)].mean(axis=0)
        return mean

    def similarity(self, text: str, other: str) -> float:
        return float(normalize(self.vector(text)) @ normalize(self.vector(other)))

    def similar(self, text: str, top: int = 10) -> list[Neighbour]:
        """The tokens nearest to a token or a text by cosine, its own tokens aside."""
        return self._find_nearest(self.vector(text), self.ids_of(text), top)

    def analogy(self, a: str, b: str, c: str, top: int = 10) -> list[Neighbour]:
        """`a` is to `b` as `c` is to what? The tokens nearest to b − a + c, their own tokens aside."""
        target = normalize(self.vector(b)) - normalize(self.vector(a)) + normalize(self.vector(c))
        return self._find_nearest(target, self.ids_of(a) + self.ids_of(b) + self.ids_of(c), top)

    def save(self, prefix: PathLike) -> Path:
        """Write `PREFIX.npy`, `PREFIX.vec` and their side files, and return the path of the first."""
        ids, dimensions = self.trained.tolist(), self.vectors.shape[1]
        line = "%s" + " %.9g" * dimensions + "\n"
        with bundle.writing(LAYOUT, prefix, self.tokenizer) as draft:
            np.save(draft.file(".npy"), self.vectors)
            np.save(draft.file(".counts.npy"), self.counts)
            draft.file(".tokenizer").write(self.tokenizer.model_bytes())
            draft.file(".vec").write(f"{len(ids)} {dimensions}\n".encode())
            for key, id in zip(make_keys(self.tokenizer, ids), ids, strict=True):
                draft.file(".vec").write((line % (key, *self.vectors[id].tolist())).encode())
            draft.manifest = {"settings": self.settings}
        return LAYOUT.paths(prefix)[".npy"]

    def _find_nearest(self, vector: Vectors, left_out: list[int], top: int) -> list[Neighbour]:
        check_whole(1, top=top)
        cosines = self._directions @ normalize(vector)
        others = np.flatnonzero(~np.isin(self.trained, left_out))
        nearest = others[np.argsort(-cosines[others], kind="stable")[:top]]
        found = zip(self.trained[nearest].tolist(), cosines[nearest].tolist(), strict=True)
        return [Neighbour(self.tokenizer.tokens[id], id, cosine) for id, cosine in found]

    @cached_property
    def _directions(self) -> Vectors:
        return normalize(self.vectors[self.trained])


def load_embeddings(prefix: PathLike | Embeddings, tokenizer: TokenizerLike | None = None) -> Embeddings:
    """Open saved embeddings, which bring their tokenizer with them. A `tokenizer` must be that one."""
    if not isinstance(prefix, Embeddings):
        return bundle.read(LAYOUT, prefix, _parse, tokenizer)
    if tokenizer is not None:
        bundle.TokenizerIdentity.of(prefix.tokenizer).check(load(tokenizer))
    return prefix


def normalize(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return scaled


def _parse(manifest: bundle.Manifest, files: bundle.Files, made_by: bundle.TokenizerIdentity) -> Embeddings:
    tokenizer = load(files[".tokenizer"].name)
    tokenizer.meta = Metadata(made_by.kind)
    return Embeddings(tokenizer, np.load(files[".npy"]), np.load(files[".counts.npy"]), manifest["settings"])
