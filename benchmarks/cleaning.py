"""The default cleaning rules: speed on real corpora, time and memory as distinct text grows,
the time of --near-duplicates on records that share a template, and the speed of reading tables.

python benchmarks/cleaning.py [LARGEST_MEGABYTES]
"""

import csv
import json
import random
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from timing import SCRATCH, TOKBENCH, best_of, corpus, print_table, run_command

import tokbench
from tokbench.corpus import read_lines

REAL = ["zh/classics.txt", "en/novels.txt", "hongloumeng.txt", "zh/hongloumeng_gb18030.txt"]
REAL += ["zh/xiyouji_crawl_5000yan.txt", "zh/modern_technical.txt"]


def crawl_like(megabytes: int, ending: str) -> Path:
    """The classics over and over, each round's paragraphs made distinct, with a crawl's usual dirt added."""
    path = SCRATCH / f"crawl-like-{megabytes}{ending}"
    with path.open("wb") as file:
        for chapter in _chapters():
            row = json.dumps({"text": chapter}, ensure_ascii=False) if ending == ".jsonl" else chapter
            file.write(row.encode() + b"\n")
            if file.tell() >= megabytes * 1e6:
                break
    return path


def _chapters() -> Iterator[str]:
    lines = list(read_lines(corpus("zh/classics.txt")))
    for turn in range(sys.maxsize):
        for number, start in enumerate(range(0, len(lines), 40)):
            paragraphs = [f"\u3000\u3000{chr(0x4E00 + turn)}{line}" for line in lines[start : start + 40]]
            stamp = f"更新时间:2020-1-1 本章字数:{start}"
            yield "\n".join([f"第{number}回", stamp, *paragraphs, "※ ※ ※", paragraphs[0], ""])


def templated(records: int) -> Path:
    """Records whose first three quarters are the same instruction."""
    chance = random.Random(0)
    words = sorted(set(corpus("timemachine.txt").read_text("utf-8").split()))
    instruction = " ".join(chance.choices(words, k=90))
    path = SCRATCH / f"templated-{records}.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for _ in range(records):
            print(json.dumps({"text": " ".join([instruction, *chance.choices(words, k=30)])}), file=file)
    return path


def near_duplicate_rows() -> Iterator[list[object]]:
    for records in (6000, 12000, 24000, 48000):
        path, output = templated(records), SCRATCH / "cleaned.jsonl"
        cost = run_command(*TOKBENCH, "clean", path, "-o", output, "--near-duplicates", "--json")
        dropped = json.loads(cost.output)["counts"].get("near-duplicate", 0)
        yield [records, dropped, cost.seconds, cost.megabytes]
        path.unlink()
        output.unlink()


def read_all(path: Path) -> int:
    return sum(len(block.data) for block in tokbench.read_corpus(path).blocks())


def table_rows() -> Iterator[list[object]]:
    """A row for each line of a corpus: long Chinese paragraphs, or short lines of English."""
    for name, (ending, separator) in product(REAL[:2], [(".csv", ","), (".tsv", "\t")]):
        path = SCRATCH / f"{Path(name).stem}{ending}"
        with path.open("w", encoding="utf-8", newline="") as file:
            lines = filter(str.strip, read_lines(corpus(name)))
            csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(lines)])
        megabytes = path.stat().st_size / 1e6
        yield [path.name, megabytes, megabytes / best_of(partial(read_all, path), 3)]
        path.unlink()


def measure(path: Path, runs: int) -> list[object]:
    output = SCRATCH / f"cleaned{path.suffix}"
    command = [*TOKBENCH, "clean", path, "-o", output, "--json"]
    cost = min(run_command(*command) for _ in range(runs))
    megabytes = json.loads(cost.output)["bytes_in"] / 1e6
    seconds = best_of(partial(tokbench.clean, path, output), runs)
    output.unlink()
    return [path.name, megabytes, megabytes / seconds, megabytes / cost.seconds, cost.seconds, cost.megabytes]


def rows(largest: int) -> Iterator[list[object]]:
    for name in REAL:
        yield measure(corpus(name), runs=3)
    for megabytes, ending in [(largest // 10, ".jsonl"), (largest // 10, ".txt"), (largest, ".txt")]:
        path = crawl_like(megabytes, ending)
        yield measure(path, runs=1)
        path.unlink()


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    header = ["Corpus", "MB", "Python MB/s", "Command MB/s", "Command s", "Peak MB"]
    print_table(header, rows(int(sys.argv[1]) if sys.argv[1:] else 1000))
    print_table(["Records", "Dropped", "Command s", "Peak MB"], near_duplicate_rows())
    print_table(["Table", "MB", "Read MB/s"], table_rows())
