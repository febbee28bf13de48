"""Find lines that copy earlier text with its line ends in other places.

Without its white space, a text is cut into passages at places that its own bytes choose. A copy is then cut
at the same places however it is wrapped, so its passages have the same hashes.
"""

import numpy as np
from numpy.typing import NDArray

from tokbench.arrays import MIX, Offsets, TextBlock, offsets_of
from tokbench.corpus.summary import hash_each, view_as_words

_MEAN_PASSAGE_BYTES = 128


def without_white_space(lines: TextBlock) -> list[bytes]:
    # As many plain spaces as a wide one has bytes, so that the offsets still hold.
    data = lines.data.replace("\u3000".encode(), b"   ").replace("\xa0".encode(), b"  ")
    return [line.translate(None, b" \t\r\n\f") for line in TextBlock(data, lines.offsets).documents()]


def hash_passages(text: bytes) -> tuple[NDArray[np.uint64], Offsets]:
    """The hash and the length of each passage of a text that has no white space."""
    is_cut = view_as_words(text) * MIX >= np.uint64(2**64 - 2**64 // _MEAN_PASSAGE_BYTES)
    passages = TextBlock(text, np.union1d(np.flatnonzero(is_cut), [0, len(text)]))
    hashes = hash_each(passages.documents())
    # A short passage recurs by chance, so each is hashed together with the one before it.
    return hashes + np.roll(hashes, 1) * MIX, passages.lengths


def find_copied_lines(lines: Offsets, hashes: NDArray[np.uint64], lengths: Offsets) -> Offsets:
    """For each line, the line in which the same stretch of text first came, which may be itself.

    `lines` holds their lengths without white space. `hashes` and `lengths` are those of the passages.
    """
    line_offsets, offsets = offsets_of(lines), offsets_of(lengths)[:-1]
    _, firsts, types = np.unique(hashes, return_index=True, return_inverse=True)
    distances = offsets - offsets[firsts][types]
    # The passages of a copy all lie equally far from their originals, unlike those of a filled-in template.
    opens_run = np.diff(distances, prepend=-1) != 0
    first_runs = np.searchsorted(offsets[opens_run], line_offsets[:-1], "right") - 1
    last_runs = np.searchsorted(offsets[opens_run], line_offsets[1:], "left") - 1
    shifts = distances[opens_run][first_runs] * (first_runs == last_runs)
    originals = np.searchsorted(line_offsets, line_offsets[:-1] + lines // 2 - shifts, "right") - 1
    return np.where(shifts > 0, originals, np.arange(len(lines)))
