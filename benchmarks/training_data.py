"""Training data: `pack` beside `encode_batch`, bags of words beside gensim, skip-grams beside plain Python.

Run `python benchmarks/training_data.py`.
"""

import logging
import math
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
from timing import TOKBENCH, best_of, corpus, print_table, run_command

import tokbench

GENSIM = """
import sys
from gensim.corpora import Dictionary, MmCorpus

def documents():
    with open(sys.argv[1], encoding="utf-8") as file:
        yield from filter(None, map(str.split, file))

dictionary = Dictionary(documents())
MmCorpus.serialize(sys.argv[2] + ".mm", map(dictionary.doc2bow, documents()))
dictionary.save_as_text(sys.argv[2] + ".dict.txt")
"""


def packing(folder: Path) -> Iterator[list]:
    for name in ("en/novels.txt", "zh/classics.txt"):
        path = corpus(name)
        texts = [path.read_text("utf-8")]
        for kind in ("bpe", "sp-bpe", "word", "char"):
            tokenizer = tokbench.train(kind, tokbench.read_corpus(path).sample(3_000_000), vocab_size=16000)
            packed = tokbench.pack(tokenizer, path, folder / "check")
            assert np.array_equal(packed.ids, tokenizer.encode_batch(texts).ids)
            del packed
            encoding = best_of(lambda: tokenizer.encode_batch(texts))  # noqa: B023
            packing = best_of(lambda: tokbench.pack(tokenizer, path, folder / "tokens"))  # noqa: B023
            yield [name, kind, encoding, packing, f"{encoding / packing:.0%}"]


def bags(folder: Path) -> Iterator[list]:
    from gensim.corpora import Dictionary
    from scipy.io import mmread

    path, ours, theirs = corpus("en/novels.txt"), folder / "ours", folder / "theirs"

    def gensim_in_process() -> None:
        sys.argv[1:] = [str(path), str(theirs)]
        exec(GENSIM, {})

    def commands() -> None:
        run_command(*TOKBENCH, "train", "word", path, "-o", folder / "word")
        run_command(*TOKBENCH, "bow", folder / "word", path, "-o", ours)

    times = {
        "Python": (
            best_of(gensim_in_process, 2),
            best_of(lambda: tokbench.write_bow(tokbench.train("word", path), path, ours)),
        ),
        "Command line": (
            best_of(lambda: run_command(sys.executable, "-c", GENSIM, path, theirs), 2),
            best_of(commands),
        ),
    }
    bags, columns = tokbench.load_bow(ours), Dictionary.load_from_text(f"{theirs}.dict.txt").token2id
    in_our_order = [columns[token.replace("\\\\", "\\")] for token in bags.dictionary.tokens]
    assert (mmread(f"{theirs}.mm").tocsc()[:, in_our_order] != bags.matrix).nnz == 0
    for route, (gensim, tokbench_) in times.items():
        yield [route, gensim, tokbench_, f"{gensim / tokbench_:.1f}x"]


def plain_skipgrams(documents: list[list[int]], batch_size: int = 512) -> Iterator[tuple]:
    """The usual loop, with its negatives drawn in bulk so that it isn't needlessly slow."""
    counts = Counter(id for document in documents for id in document)
    total = counts.total()
    keep = {id: math.sqrt(1e-4 * total / count) for id, count in counts.items()}
    ids, sums = list(counts), list(accumulate(count**0.75 for count in counts.values()))
    noise = (id for _ in iter(int, 1) for id in random.choices(ids, cum_weights=sums, k=10_000))
    examples = []
    for document in documents:
        kept = [id for id in document if random.random() < keep[id]]
        for place, centre in enumerate(kept):
            radius = random.randint(1, 3)
            context = kept[max(place - radius, 0) : place] + kept[place + 1 : place + 1 + radius]
            examples += [(centre, target, 1.0) for target in context]
            wanted = len(examples) + 4 * len(context)
            while len(examples) < wanted:
                if (target := next(noise)) not in context:
                    examples.append((centre, target, 0.0))
    random.shuffle(examples)
    for start in range(0, len(examples), batch_size):
        columns = zip(*examples[start : start + batch_size], strict=True)
        yield tuple(map(np.array, columns, (np.int64, np.int64, np.float32)))


def skipgrams() -> Iterator[list]:
    for name in ("timemachine.txt", "hongloumeng.txt"):
        word = tokbench.train("word", corpus(name))
        tokens = word.encode_batch(list(tokbench.read_corpus(corpus(name))))
        documents = tokens.tolist()
        makers = (lambda: plain_skipgrams(documents), lambda: tokbench.SkipGrams(word, tokens).batches())  # noqa: B023
        counts = [sum(len(labels) for _, _, labels in make()) for make in makers]
        assert math.isclose(*counts, rel_tol=0.05), counts
        plain, ours = (
            count / best_of(lambda: sum(1 for _ in make())) / 1e6  # noqa: B023
            for count, make in zip(counts, makers, strict=True)
        )
        yield [name, f"{counts[1]:,}", plain, ours, f"{ours / plain:.0f}x"]


def main() -> None:
    logging.getLogger("tokbench").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Text", "Kind", "encode_batch, s", "pack, s", "pack's speed"], packing(folder))
        print_table(["Train word and bow", "gensim, s", "tokbench, s", "Ratio"], bags(folder))
        print_table(["Skip-grams", "Examples", "Plain loop, M/s", "tokbench, M/s", "Ratio"], skipgrams())


if __name__ == "__main__":
    main()
