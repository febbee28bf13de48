"""What comparing adds to encoding and decoding, and whether its memory stays flat.

Run: python benchmarks/comparing.py [--quick]
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import SCRATCH, TOKBENCH, best_of, corpus, print_table, run_command

import tokbench
from tokbench.analysis import boundaries
from tokbench.arrays import TextBlock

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
    segment, spent = boundaries.word_spans, []

    def timed(block: TextBlock) -> Any:
        start = time.perf_counter()
        spans = segment(block)
        spent.append(time.perf_counter() - start)
        return spans

    boundaries.word_spans = timed
    try:
        return best_of(partial(tokbench.compare, tokenizers, path), 1) - sum(spent), sum(spent)
    finally:
        boundaries.word_spans = segment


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


def grown(megabytes: int, one_line: bool) -> Path:
    """The classics over and over, each copy with its characters shifted, so that variety grows too."""
    path = SCRATCH / "comparing" / f"{megabytes}{'-one-line' * one_line}.txt"
    text = corpus("zh/classics.txt").read_text(encoding="utf-8")[: megabytes * 1_000_000 // 3]
    with path.open("wb") as file:
        for shift in range(megabytes):
            table = {code: 0x4E00 + (code - 0x4E00 + shift) % 0x5200 for code in range(0x4E00, 0xA000, 7)}
            data = text.translate(table | {10: "。" if one_line else "\n"}).encode()
            file.write(data[: megabytes * 1_000_000 - file.tell()].decode(errors="ignore").encode())
            if file.tell() > megabytes * 1_000_000 - 4:
                break
    return path


def scale() -> Iterator[list[Any]]:
    models = [word for kind in ("bpe", "char") for word in ("-t", model(kind, "zh/classics.txt"))]
    for megabytes, one_line in [(10, False), (100, False), *[(1000, False)] * (not QUICK), (100, True)]:
        path = grown(megabytes, one_line)
        cost = run_command(*TOKBENCH, "compare", path, *models, "--json")
        path.unlink()
        yield [f"{megabytes:,} MB{' on one line' * one_line}", cost.seconds, round(cost.megabytes)]


def main() -> None:
    names = ("hongloumeng.txt", "zh/classics.txt", "en/novels.txt")
    cases = [(name, kinds) for name in names for kinds in LINE_UPS] + [(names[0], LOSSY)]
    header = ["Corpus", "Tokenizers", "Encode and decode (s)", "Compare (s)", "Added", "Finding words (s)"]
    print_table(header, (overhead(*case) for case in cases))
    print_table(["`tokbench compare` with bpe and char", "Seconds", "Peak MB"], scale())


if __name__ == "__main__":
    main()
