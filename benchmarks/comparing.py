"""What comparing adds to encoding and decoding.

Run: python benchmarks/comparing.py [--quick]
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from timing import SCRATCH, TOKBENCH, best_of, corpus, print_table, run_command

import tokbench
from tokbench.arrays import TextBlock
from tokbench.evaluation import boundaries

LINE_UPS = [("bpe",), ("sp-bpe",), ("bpe", "superword", "sp-bpe", "sp-unigram", "hf-bpe", "char")]
LOSSY = ("hf:google-t5/t5-small", "hf:google-bert/bert-base-chinese")
QUICK = "--quick" in sys.argv


def model(kind: str, name: str) -> str:
    """Trained once, on a sample of the corpus."""
    prefix = SCRATCH / "comparing" / f"{Path(name).stem}-{kind}"
    if ":" not in kind and not prefix.with_suffix(".model").exists():
        text = tokbench.read_corpus(corpus(name)).sample(3_000_000)
        tokbench.train(kind, text, vocab_size=12_000).save(prefix)
    return kind if ":" in kind else str(prefix)


def round_trip(tokenizers: list[tokbench.Tokenizer], block: TextBlock) -> None:
    for tokenizer in tokenizers:
        tokenizer.decode_batch(tokenizer.encode_batch(block))


def comparing_seconds(tokenizers: list[tokbench.Tokenizer], path: Path) -> tuple[float, float]:
    """The time of a comparison less its word segmentation, and the time of that."""
    segment, spent = boundaries.find_words, []

    def timed(block: TextBlock) -> Any:
        start = time.perf_counter()
        spans = segment(block)
        spent.append(time.perf_counter() - start)
        return spans

    boundaries.find_words = timed
    try:
        return best_of(partial(tokbench.compare, tokenizers, path), 1) - sum(spent), sum(spent)
    finally:
        boundaries.find_words = segment


def overhead(name: str, kinds: tuple[str, ...]) -> list[Any]:
    path, tokenizers = corpus(name), [tokbench.load(model(kind, name)) for kind in kinds]

    def bare() -> None:
        for block in tokbench.read_corpus(path).blocks():
            round_trip(tokenizers, block)

    # One worker, so that the times of the parts add up. The two take turns, so that noise hits both.
    with tokbench.using(workers=1):
        runs = [(best_of(bare, 1), *comparing_seconds(tokenizers, path)) for _ in range(2 if QUICK else 3)]
    base, compared, words = map(min, zip(*runs, strict=True))
    return [name, ", ".join(kinds), base, compared, f"{compared / base - 1:+.0%}", words]


def whole_against_lines(name: str, kind: str) -> list[Any]:
    """A file as one text should cost no more than its lines do."""
    command = [*TOKBENCH, "compare", corpus(name), "-t", model(kind, name)]
    whole, lines = run_command(*command), run_command(*command, "--documents", "line")
    return [name, kind, whole.seconds, lines.seconds, whole.megabytes, lines.megabytes]


def main() -> None:
    names = ("hongloumeng.txt", "zh/classics.txt", "en/novels.txt")
    cases = [(name, kinds) for name in names for kinds in LINE_UPS] + [(names[0], LOSSY)]
    header = ["Corpus", "Tokenizers", "Encode and decode (s)", "Compare (s)", "Added", "Finding words (s)"]
    print_table(header, (overhead(*case) for case in cases))
    header = ["Corpus", "Tokenizer", "Whole (s)", "By line (s)", "Whole (MB)", "By line (MB)"]
    print_table(header, (whole_against_lines(names[0], kind) for kind in (*LOSSY, "bpe")))


if __name__ == "__main__":
    main()
