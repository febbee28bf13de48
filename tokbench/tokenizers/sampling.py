"""Random segmentations of a text, which make a model less dependent on the usual one."""

import sys
import zlib
from dataclasses import asdict, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Self

import numpy as np

from tokbench.arrays import Ids, Offsets, TextBlock, TokenBatch, offsets_of
from tokbench.checks import check_whole
from tokbench.errors import TokbenchError
from tokbench.parallel import using
from tokbench.tokenizers.model import BPE, Unigram

if TYPE_CHECKING:
    from tokbench.tokenizers.base import Tokenizer

_MOST_ALPHA = 1000
# So many tokens next to a seam stay the usual ones.
_SEAM_TOKENS = 64


@dataclass(frozen=True)
class Sampling:
    # For BPE: the chance that a merge is skipped.
    dropout: float | None
    # For Unigram: the power to which a segmentation's probability is raised.
    alpha: float | None
    seed: int

    @classmethod
    def parse(cls, dropout: float | None, alpha: float | None, seed: int) -> Self | None:
        """None if the usual segmentation is wanted."""
        if dropout is None and alpha is None:
            return None
        check_whole(0, seed=seed)
        if dropout is not None and alpha is not None:
            raise TokbenchError("Give --dropout for a BPE or --alpha for a Unigram, not both.")
        for name, value, most in (("dropout", dropout, 1), ("alpha", alpha, _MOST_ALPHA)):
            if value is not None and not (isinstance(value, Real) and 0 <= value <= most):
                raise TokbenchError(f'--{name} is a number from 0 to {most}, such as 0.1, not "{value}".')
        return None if dropout == 0 else cls(dropout, alpha, seed)

    def encode(self, tokenizer: "Tokenizer", block: TextBlock, special: bool) -> TokenBatch:
        """The draws follow from the seed and the text, so one thread takes them in order."""
        model, pipeline = tokenizer.model, tokenizer.pipeline_for(sys.maxsize)
        if not isinstance(model, BPE | Unigram):
            raise TokbenchError("Only BPE and Unigram tokenizers have other segmentations to sample.")
        name, amount = ("dropout", self.dropout) if isinstance(model, BPE) else ("alpha", self.alpha)
        if amount is None:
            raise TokbenchError(f"This tokenizer is a {type(model).__name__}, which samples with --{name}.")
        if pipeline is None:
            raise TokbenchError(
                "Sampling needs tokbench's own engine, which can't run this tokenizer's steps."
            )
        random = np.random.default_rng([self.seed, zlib.crc32(block.data)])
        with using(workers=1):
            return pipeline.sampled(float(amount), random).encode(block, special)


def resample(
    tokenizer: "Tokenizer",
    block: TextBlock,
    special: bool,
    sampling: Sampling,
    usual: TokenBatch,
    line_ends: Offsets | None,
) -> tuple[TokenBatch, Offsets | None]:
    """A sample in place of a block's `usual` tokens, and where its lines end then.

    A document that goes on in another block keeps the usual tokens at that seam, which is mended by them.
    """
    sampled, lengths = tokenizer.encode_batch(block, special, **asdict(sampling)), tokenizer.token_lengths
    ids, sizes = sampled.ids, sampled.lengths.copy()
    if not block.starts:
        dropped, start = _find_shared_start(usual[0], sampled[0], lengths)
        ids = np.concatenate([start, ids[dropped:]])
        sizes[0] += len(start) - dropped
    if not block.ends:
        last = ids[len(ids) - sizes[-1] :]
        dropped, end = _find_shared_start(usual[len(block) - 1][::-1], last[::-1], lengths)
        ids = np.concatenate([ids[: len(ids) - dropped], end[::-1]])
        sizes[-1] += len(end) - dropped
    if line_ends is not None:
        in_bytes = offsets_of(lengths[usual.ids])[line_ends]
        line_ends = np.minimum(np.searchsorted(offsets_of(lengths[ids]), in_bytes), len(ids))
    return TokenBatch(ids, offsets_of(sizes)), line_ends


def _find_shared_start(usual: Ids, sampled: Ids, lengths: Offsets) -> tuple[int, Ids]:
    """How many of the first sampled tokens spell the same as some of the first usual ones, and those."""
    usual_edges = offsets_of(lengths[usual[:_SEAM_TOKENS]])
    sampled_edges = offsets_of(lengths[sampled[: usual_edges[-1]]])
    _, in_usual, in_sampled = np.intersect1d(usual_edges, sampled_edges, return_indices=True)
    return int(in_sampled[-1]), usual[: in_usual[-1]]
