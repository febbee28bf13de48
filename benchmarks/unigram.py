"""The kind `unigram` beside its peers: `python benchmarks/unigram.py quality|train|encode`.

`quality` needs PyTorch, and about half an hour of one core for each seed. A second run repeats only the
trials whose tokenizer has changed. `encode` takes tokenizers 1.x from TOKENIZERS_1_PYTHON.
"""

import argparse
import json
import os
import sys
import sysconfig
from functools import cache
from pathlib import Path

from timing import SCRATCH, TOKBENCH, corpus, print_table, run_command

import tokbench
from tokbench.corpus.split import hold_out

BASELINES = ["hf-bpe", "bpe", "superword", "sp-bpe", "sp-unigram"]
SETTINGS = ["unigram", "unigram likelihood=0.3", "unigram likelihood=0.8", "unigram likelihood=1"]
TEXT_BYTES = 2_500_000
UNSEEN_BYTES = 8_000_000
WORKER = """
import hashlib, json, sys, time
import numpy as np

engine, model, path = sys.argv[1:]
lines = open(path, encoding="utf-8").readlines()
texts = ["".join(lines[at : at + 20]) for at in range(0, len(lines), 20)]
if engine == "tokbench":
    import tokbench
    encode, ids = tokbench.load(model).encode_batch, lambda batch: batch.ids
else:
    import tokenizers
    library = tokenizers.Tokenizer.from_file(model)
    method = library.compile().encode_batch if engine == "1.x" else library.encode_batch_fast
    encode = lambda texts: method(texts, add_special_tokens=False)
    ids = lambda rows: np.concatenate([np.asarray(row.ids, np.int32) for row in rows])
encode(["warming up, 热身 " * 500] * 100)
start = time.perf_counter()
result = encode(texts)
seconds = time.perf_counter() - start
print(json.dumps([len("".join(texts).encode()) / 1e6 / seconds, hashlib.md5(ids(result)).hexdigest()]))
"""


def written(name, data):
    """A file of the whole lines of `data`."""
    path = SCRATCH / f"unigram-{name}.txt"
    path.write_bytes(data[: data.rfind(b"\n") + 1])
    return path


@cache
def quality_corpora():
    """Each text's split, and the vocabulary size."""
    code = b"".join(path.read_bytes() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    texts = {
        "红楼梦": (corpus("hongloumeng.txt"), 8000),
        "Chinese Wikipedia": (corpus("zh/modern_wikipedia.txt"), 8000),
        "English novels": (written("english", corpus("en/novels.txt").read_bytes()[:TEXT_BYTES]), 4000),
        "Python": (written("python", code[:TEXT_BYTES]), 4000),
    }
    return {name: (hold_out(tokbench.read_corpus(path), 0), size) for name, (path, size) in texts.items()}


def try_out(text, settings, **trial):
    """Each setting's held-out tokens, and the trial's bits per byte after the same training text."""
    (split, size), tokenizers = quality_corpora()[text], {}
    for setting in settings:
        kind, *options = setting.split()
        tokenizers[setting] = tokbench.train(kind, split.train, size, **dict(o.split("=") for o in options))
    result = tokbench.trial(tokenizers, split.train, test=split.test, equal="text", **trial)
    return {row["name"]: (row["tokens"], row["trial_bits_per_byte"]) for row in result.tokenizers}


def margin(results, baseline):
    """The least bits per byte of any setting with no more tokens than a baseline, against the baseline's."""
    most, to_beat = results[baseline]
    matching = [bits for tokens, bits in map(results.get, SETTINGS) if tokens <= most]
    return f"{min(matching) / to_beat - 1:+.1%}" if matching else "none"


def print_quality(**trial):
    texts = [try_out(text, BASELINES + SETTINGS, **trial) for text in quality_corpora()]
    cells = {name: ["{:,} / {:.3f}".format(*each[name]) for each in texts] for name in BASELINES + SETTINGS}
    margins = {name: [margin(each, name) for each in texts] for name in BASELINES}
    for corner, rows in (("Tokens / bits per byte", cells), ("Against", margins)):
        print_table((corner, *quality_corpora()), ((f"`{name}`", *row) for name, row in rows.items()))


def training_rows():
    for name in ("zh/classics.txt", "en/novels.txt"):
        costs = {}
        for setting in ("sp-unigram", "unigram", "unigram split=deepseek"):
            kind, *options = setting.split()
            flags = [part for option in options for part in ("--set", option)]
            output = SCRATCH / "unigram" / f"{Path(name).stem}-{len(costs)}"
            cost = costs[setting] = run_command(
                *TOKBENCH, "train", kind, corpus(name), "--vocab-size", 32_000, *flags, "-o", output
            )
            yield (
                name,
                setting,
                cost.seconds,
                costs["sp-unigram"].seconds / cost.seconds,
                round(cost.megabytes),
            )


def encoding_rows():
    pythons = {"tokbench": sys.executable, "0.23": sys.executable, "1.x": os.environ["TOKENIZERS_1_PYTHON"]}
    for name in ("zh/classics.txt", "en/novels.txt"):
        data = corpus(name).read_bytes()
        cut = data.index(b"\n", len(data) - UNSEEN_BYTES) + 1
        seen, unseen = written("seen", data[:cut]), written("unseen", data[cut:])
        for split in ("lines", "deepseek"):
            model = tokbench.train("unigram", seen, 32_000, split=split).save(SCRATCH / "unigram" / "encoder")
            speeds, hashes = zip(
                *(
                    json.loads(run_command(python, "-c", WORKER, engine, model, unseen).output)
                    for engine, python in pythons.items()
                ),
                strict=True,
            )
            yield name, split, *speeds, speeds[0] / max(speeds[1:]), "yes" if len(set(hashes)) == 1 else "NO"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["quality", "train", "encode"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    tokbench.train("unigram", corpus("poems.txt"), 300)  # Compiles.
    if arguments.table == "quality":
        print_quality(seeds=arguments.seeds, device=arguments.device)
    elif arguments.table == "train":
        print_table(("Corpus", "Kind", "Seconds", "Speed-up", "Peak MB"), training_rows())
    else:
        peers = ("tokenizers 0.23", "tokenizers 1.x")
        print_table(("Corpus", "Split", "tokbench MB/s", *peers, "Speed-up", "Same ids"), encoding_rows())


if __name__ == "__main__":
    main()
