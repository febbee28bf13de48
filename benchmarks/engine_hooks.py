"""What each use of Numba's private interface in engine/jit.py saves: `python benchmarks/engine_hooks.py`.

Each row takes one away, in fresh processes with an empty kernel cache. The figures are CPU seconds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from timing import corpus, print_table

VARIANTS = ("as shipped", "reference counting", "every wrapper", "Numba's own loading")


def measure(variant, path):
    """Prints the time of a first training and encoding on a tiny text, and of each on the whole file."""
    import numba

    import tokbench
    from tokbench.engine import jit

    if variant == "reference counting":
        del jit._OPTIONS["_nrt"]
        del jit._KernelCache.load_overload  # Only Numba's own loading starts the runtime that counts.
    elif variant == "every wrapper":
        del jit._OPTIONS["no_cfunc_wrapper"]
        jit.inlined = numba.njit(forceinline=True, **jit._OPTIONS)
    elif variant == "Numba's own loading":
        del jit._KernelCache.load_overload

    def seconds(job):
        start = time.process_time()
        job()
        return time.process_time() - start

    def first_use():
        tiny = tokbench.train("bpe", tokbench.Corpus.from_texts(["to be or not to be"]), 260)
        tiny.encode_batch(["to be " * 100_000])

    first, tokenizer = seconds(first_use), tokbench.train("bpe", path, 32_000)
    lines = list(tokbench.read_corpus(path))
    jobs = (lambda: tokbench.train("bpe", path, 32_000), lambda: tokenizer.encode_batch(lines))
    print(json.dumps([first, *(min(seconds(job) for _ in range(3)) for job in jobs)]))


def rows(variants):
    for variant in variants:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "--measure", variant, corpus("en/novels.txt")]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            cold, warm = (json.loads(subprocess.check_output(command, env=environment)) for _ in range(2))
        yield variant, *(f"{figure:.2f}" for figure in (cold[0], *warm))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        print_table(("Variant", "Compile s", "Load s", "Train s", "Encode s"), rows(sys.argv[1:] or VARIANTS))
