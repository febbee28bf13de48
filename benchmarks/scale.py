"""Time and peak memory of the bulk commands at one size and at ten times that.

python benchmarks/scale.py [LARGEST_MEGABYTES [COMMAND...]]
"""

import json
import shutil
import sys

import numpy as np
from timing import SCRATCH, TOKBENCH, corpus, print_table, run_command

import tokbench

OUT = SCRATCH / "scale"
SIZE = ("--vocab-size", 32_000)
COMMANDS = {
    "clean": ("clean", "-o", "out.txt"),
    "train char": ("train", "char", "-o", "out"),
    "train word": ("train", "word", *SIZE, "-o", "out"),
    "train bpe": ("train", "bpe", *SIZE, "-o", "out"),
    "train superword": ("train", "superword", *SIZE, "-o", "out"),
    "train bpe --max-memory 1GB": ("train", "bpe", *SIZE, "--max-memory", "1GB", "-o", "out"),
    "train sp-bpe --max-memory 1GB": ("train", "sp-bpe", *SIZE, "--max-memory", "1GB", "-o", "out"),
    "train hf-bpe --max-memory 1GB": ("train", "hf-bpe", *SIZE, "--max-memory", "1GB", "-o", "out"),
    "sweep": ("sweep",),
    "extend": ("extend", "bpe", "--add", 8000, "-o", "out"),
    "compare": ("compare", "-t", "bpe"),
    "vocab --corpus": ("vocab", "bpe", "--corpus"),
    "pack": ("pack", "bpe", "-o", "out"),
    "bow": ("bow", "bpe", "-o", "out"),
}


def write_varied(path, megabytes):
    """The classics and the novels, again and again, each time with a seventh of the Han characters and of
    the letters exchanged in a new way. So every round brings new words and new paragraphs."""
    halves = [corpus(name).read_text("utf-8").split("\n") for name in ("zh/classics.txt", "en/novels.txt")]
    slices = (
        "\n".join(lines[len(lines) * n // 60 : len(lines) * (n + 1) // 60])
        for n in range(60)
        for lines in halves
    )
    parts = [np.frombuffer(f"{text}\n".encode("utf-32-le"), "<u4") for text in slices]
    table, random = np.arange(0x110000, dtype="<u4"), np.random.default_rng(0)
    with path.open("wb") as file:
        while True:
            for codes in parts:
                if file.tell() >= megabytes * 1e6:
                    return
                file.write(table[codes].tobytes().decode("utf-32-le").encode())
            for first, last in ((0x4E00, 0x9FA6), (ord("a"), ord("z") + 1)):
                chosen = first + random.choice(last - first, (last - first) // 7, replace=False)
                table[chosen] = table[np.roll(chosen, 1)]


def rows(sizes, names):
    for name in names:
        row = [f"`{name}`"]
        for size in sizes:
            (OUT / "out.meta.json").unlink(missing_ok=True)
            cost = run_command(*TOKBENCH, *COMMANDS[name], f"{size}.txt", cwd=OUT)
            sampling = (
                name.startswith("train") and json.loads((OUT / "out.meta.json").read_bytes())["sampling"]
            )
            sampled = f" ({sampling['share']:.1%} sampled)" if sampling else ""
            row += [f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}{sampled}"]
        yield row


if __name__ == "__main__":
    largest = int(sys.argv[1]) if sys.argv[1:] else 1000
    sizes = (largest // 10, largest)
    OUT.mkdir(parents=True, exist_ok=True)
    for size in sizes:
        write_varied(OUT / f"{size}.txt", size)
    tokbench.train("bpe", OUT / f"{sizes[0]}.txt", 32_000).save(OUT / "bpe")
    header = [f"{size:,} MB: {unit}" for size in sizes for unit in ("s", "peak MB")]
    print_table(["Command", *header], rows(sizes, sys.argv[2:] or COMMANDS))
    one_line = (OUT / f"{sizes[0]}.txt").read_bytes().replace(b"\n", b" ")
    (OUT / "one-line.txt").write_bytes(one_line)
    names = sys.argv[2:] or ("clean", "train bpe", "compare", "pack", "bow")
    print_table([f"{sizes[0]:,} MB on one line", "s", "Peak MB"], rows(["one-line"], names))
    shutil.rmtree(OUT)
