"""Skip-gram examples with negative samples, drawn afresh for each epoch."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import Offsets, TokenBatch
from tokbench.checks import check_whole
from tokbench.datasets import bundle
from tokbench.datasets.batching import Columns, rebatch, shuffle_indices
from tokbench.datasets.packing import CorpusOrIds, encode_and_count
from tokbench.errors import TokbenchError
from tokbench.files import PathLike
from tokbench.parallel import ordered_map
from tokbench.progress import task
from tokbench.tokenizers import TokenizerLike, load

if TYPE_CHECKING:
    from tokbench.datasets.skipgram_kernel import Noise, Plan

# Centres and targets as int64, and labels as float32.
Examples = Columns

COLUMNS = {".center.npy": "<i8", ".target.npy": "<i8", ".label.npy": "<f4"}
LAYOUT = bundle.Layout("skipgram", ".center.npy", ".skipgram.json", (".target.npy", ".label.npy"))

# Centres are visited in runs of so many tokens, in random order. About so many examples are shuffled at once.
_RUN = 32
_POOL = 1 << 18


class _DrawSettings(NamedTuple):
    window: int
    negatives: int
    subsample: float
    power: float
    seed: int


class SkipGrams:
    """The skip-gram examples of a corpus, a token file or a batch of ids.

    A token of frequency f is kept with probability √(`subsample` / f). Each one kept is a centre, with a
    window of 1 to `window` kept tokens on either side. Each positive brings `negatives` tokens from outside
    that window, drawn by frequency to the `power`; 0 is uniform.
    """

    def __init__(
        self,
        model: TokenizerLike,
        text: CorpusOrIds,
        *,
        window: int = 3,
        negatives: int = 4,
        subsample: float = 1e-4,
        power: float = 0.75,
        seed: int = 0,
    ) -> None:
        check_whole(1, 1000, window=window)
        check_whole(0, 1000, negatives=negatives)
        check_whole(0, seed=seed)
        if not 0 <= subsample <= 1:
            raise TokbenchError(f"Subsample must be from 0 (keep every token) to 1, not {subsample}.")
        if not -10 <= power <= 10:
            raise TokbenchError(f"Power must be from -10 to 10, such as 0.75 or 0 (uniform), not {power}.")
        self.settings = _DrawSettings(window, negatives, subsample, power, seed)
        self.tokenizer = load(model)
        self.tokens, self.counts = encode_and_count(self.tokenizer, text)
        if not self.counts.any():
            raise TokbenchError("The tokenizer knows no token of this text. Use one that was trained on it.")

    def batches(self, batch_size: int = 512, *, epochs: int = 1) -> Iterator[Examples]:
        """Shuffled `(center, target, label)` batches. An epoch's last batch may be smaller."""
        check_whole(1, batch_size=batch_size, epochs=epochs)
        return (batch for epoch in range(epochs) for batch in rebatch(self._draw_pools(epoch), batch_size))

    def save(self, prefix: PathLike, *, epochs: int = 1) -> int:
        """Write `PREFIX.center.npy`, `.target.npy` and `.label.npy`, and return the number of examples."""
        batches, count = self.batches(_POOL, epochs=epochs), 0
        with bundle.writing(LAYOUT, prefix, self.tokenizer) as draft, task("Drawing examples") as advance:
            for ending, dtype in COLUMNS.items():
                _write_header(draft.file(ending), dtype, 0)
            for batch in batches:
                for (ending, dtype), column in zip(COLUMNS.items(), batch, strict=True):
                    draft.file(ending).write(np.asarray(column, dtype).data)
                count += len(batch[0])
                advance(len(batch[0]))
            for ending, dtype in COLUMNS.items():
                _write_header(draft.file(ending), dtype, count)
            draft.manifest = {"examples": count, "epochs": epochs, **self.settings._asdict()}
        return count

    def _draw_pools(self, epoch: int) -> Iterator[Examples]:
        from tokbench.datasets.skipgram_kernel import Noise, Plan

        window, negatives, subsample, power, seed = self.settings
        seen, shares = self.counts > 0, np.maximum(self.counts, 1) / self.counts.sum()
        keep = seen * np.minimum(np.sqrt((subsample or 1) / shares), 1)
        random = np.random.default_rng([seed, epoch])
        plan = Plan((keep * 2**32).astype(np.uint64), int(window), int(negatives), _draw_key(random))
        kept_share = (keep * self.counts).sum() / len(self.tokens.ids)
        runs_at_once = math.ceil(_POOL / max(_RUN * kept_share * (window + 1) * (negatives + 1), 1))
        runs = rebatch(zip(shuffle_indices(math.ceil(len(self.tokens.ids) / _RUN), random)), runs_at_once)
        draw = partial(_draw_pool, self.tokens, plan, Noise.of(seen * shares**power))
        examples = 0
        for pool in ordered_map(draw, ((numbers, _draw_key(random)) for (numbers,) in runs), local=True):
            examples += len(pool[0])
            yield pool
        if not examples:
            raise TokbenchError(
                "No document has two tokens left, so there are no examples. "
                "Use more text, longer documents, or a subsample of 0."
            )


def load_skipgrams(prefix: PathLike, tokenizer: TokenizerLike | None = None) -> Examples:
    """Map the columns that `SkipGrams.save` wrote. A `tokenizer` must be the one that made them."""
    return bundle.read(LAYOUT, prefix, _parse, tokenizer)


def _parse(_: bundle.Manifest, files: bundle.Files, made_by: bundle.TokenizerIdentity) -> Examples:
    return tuple(np.load(files[ending].name, "r") for ending in COLUMNS)


def _draw_pool(tokens: TokenBatch, plan: "Plan", noise: "Noise", job: tuple[Offsets, np.uint64]) -> Examples:
    from tokbench.datasets.skipgram_kernel import NO_NEGATIVE, draw, shuffle_into_columns

    ids, offsets = _read_only(tokens.ids), _read_only(tokens.line_offsets)
    starts, key = np.sort(job[0]) * _RUN, job[1]
    ends, documents = np.minimum(starts + _RUN, len(ids)), offsets.searchsorted(starts, "right") - 1
    runs = np.column_stack([starts, ends, documents])
    size, examples = 2 * _POOL, np.empty(0, np.int64)
    while size > len(examples):
        examples = np.empty(size, np.int64)
        size = draw(ids, offsets, runs, plan, noise, key, np.zeros(len(plan.keep), np.int32), examples)
    if size == NO_NEGATIVE:
        raise TokbenchError(
            f"The vocabulary is too small to give a negative: one window holds all {len(noise.table)} of the "
            "text's distinct tokens. Use a richer text or tokenizer, a smaller window, or no negatives."
        )
    columns = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.float32)
    shuffle_into_columns(examples[:size], key ^ plan.epoch_key, *columns)
    return columns


def _read_only(array: NDArray[np.integer]) -> NDArray[np.integer]:
    """Numba would compile once for arrays that can be written and again for those that can't."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _draw_key(random: np.random.Generator) -> np.uint64:
    return random.integers(2**64, dtype=np.uint64)


def _write_header(file: BinaryIO, dtype: str, count: int) -> None:
    """NumPy pads a header so that its length doesn't depend on `count`."""
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (count,)})
