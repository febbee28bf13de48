"""Time and peak memory of the bulk commands at one size and at ten times that."""

import argparse
import json
import shutil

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


def rows(sizes, names, *flags):
    for name in names:
        row = [f"`{name}`"]
        for size in sizes:
            (OUT / "out.meta.json").unlink(missing_ok=True)
            cost = run_command(*TOKBENCH, *COMMANDS[name], f"{size}.txt", *flags, cwd=OUT)
            sampling = (
                name.startswith("train") and json.loads((OUT / "out.meta.json").read_bytes())["sampling"]
            )
            sampled = f" ({sampling['share']:.1%} sampled)" if sampling else ""
            row += [f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}{sampled}"]
        yield row


def on_a_cluster(size):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        names = ("clean", "train char", "train word", "train bpe", "compare", "pack")
        measured = rows([size], names, "--scheduler", cluster.scheduler_address)
        print_table([f"{size:,} MB on two Dask workers", "s", "The command's own peak MB"], measured)


def on_one_machine(sizes):
    header = [f"{size:,} MB: {unit}" for size in sizes for unit in ("s", "peak MB")]
    print_table(["Command", *header], rows(sizes, COMMANDS))
    (OUT / "one-line.txt").write_bytes((OUT / f"{sizes[0]}.txt").read_bytes().replace(b"\n", b" "))
    names = ("clean", "train bpe", "compare", "pack", "bow")
    print_table([f"{sizes[0]:,} MB on one line", "s", "Peak MB"], rows(["one-line"], names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="the larger size")
    parser.add_argument("--cluster", action="store_true", help="run on two Dask workers instead")
    arguments = parser.parse_args()
    sizes = (arguments.megabytes // 10, arguments.megabytes)
    OUT.mkdir(parents=True, exist_ok=True)
    for size in sizes:
        write_varied(OUT / f"{size}.txt", size)
    tokbench.train("bpe", OUT / f"{sizes[0]}.txt", 32_000).save(OUT / "bpe")
    if arguments.cluster:
        on_a_cluster(sizes[1])
    else:
        on_one_machine(sizes)
    shutil.rmtree(OUT)
