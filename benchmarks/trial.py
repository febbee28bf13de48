"""One training of a trial against the same model trained through transformers' Llama class.

Both start from the same weights, take the same steps with the same fused optimizer, and score the same text,
on one thread. Llama computes the full softmax, so this also shows what sampling it does to the loss.

Run: python benchmarks/trial.py [--quick]
"""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from llama_twin import llama_twin
from timing import SCRATCH, TOKBENCH, corpus, print_table, run_command

import tokbench
from tokbench.arrays import Offsets, TextBlock, TokenBatch
from tokbench.corpus.split import hold_out
from tokbench.evaluation.model_shape import SMALL_MODEL
from tokbench.neural import training, trials
from tokbench.neural.decoder import Transformer
from tokbench.neural.jobs import Job
from tokbench.neural.scorer import DecoderScorer
from tokbench.neural.settings import DEFAULT_CONTEXT

QUICK = "--quick" in sys.argv
CASES = [
    ("hongloumeng.txt", "bpe", 8000),
    ("hongloumeng.txt", "sp-unigram", 8000),
    ("en/novels.txt", "bpe", 4000),
]
_IGNORED = -100


def own_bits(job: Job) -> float:
    return training.run_job(job, torch.device("cpu"), lambda _: None).bits.sum()


def llama_bits(job: Job) -> float:
    llama = llama_twin(Transformer(job.shape, torch.from_numpy(job.token_counts + 1.0), job.seed))
    body = [*llama.model.layers.parameters(), llama.model.norm.weight]
    groups = [llama.model.embed_tokens.weight], list(llama.lm_head.parameters()), body
    steps = job.steps()
    optimizer, schedule = training.make_optimizer(*groups, job.shape, len(steps))

    def loss(contexts: TokenBatch, rows: Offsets) -> torch.Tensor:
        inputs, targets, inside = training.pad_contexts(contexts, rows)
        labels = torch.from_numpy(np.where(inside, targets, _IGNORED)).long()
        return llama(torch.from_numpy(inputs), labels=labels, shift_labels=labels).loss

    for rows in steps:
        loss(job.train, rows).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    filled = np.flatnonzero(job.test.lengths)
    with torch.inference_mode():
        batches = np.array_split(filled, len(filled) // job.contexts_per_step)
        return sum(loss(job.test, rows).item() * job.test.lengths[rows].sum() for rows in batches) / math.log(
            2
        )


def timed(function: Callable[[], float]) -> tuple[float, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def measure(name: str, kind: str, vocab_size: int) -> list[Any]:
    split = hold_out(tokbench.read_corpus(corpus(name)).sample(600_000 if QUICK else 3_000_000))
    text, held_out = (
        TextBlock.join(list(split.train.blocks())),
        trials.cut_into_blocks([split.test], 10**6, 0),
    )
    entrant = trials.encode_inputs(tokbench.train(kind, split.train, vocab_size), text, held_out)
    (job,) = DecoderScorer(SMALL_MODEL, [0], DEFAULT_CONTEXT, len(text.data)).jobs(*entrant)
    (own, own_seconds), (llama, llama_seconds) = (
        timed(partial(bits, job)) for bits in (own_bits, llama_bits)
    )
    losses = [f"{bits / len(held_out.rows.data):.3f}" for bits in (own, llama)]
    return [
        name,
        f"`{kind}` {vocab_size:,}",
        *losses,
        own_seconds,
        llama_seconds,
        llama_seconds / own_seconds,
    ]


def whole_run() -> list[Any]:
    with tempfile.TemporaryDirectory() as cache:
        command = [*TOKBENCH, "run", corpus("hongloumeng.txt"), "--trial", "-o", SCRATCH / "trial"]
        cost = run_command(*command, env=os.environ | {"TOKBENCH_CACHE": cache})
    return ["run --trial on the novel", cost.seconds, cost.megabytes]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of PyTorch.
    header = ["Corpus", "Tokenizer", "Bits per byte", "Llama's", "CPU s", "Llama's", "Times as fast"]
    print_table(header, (measure(*case) for case in (CASES[:1] if QUICK else CASES)))
    if not QUICK:
        print_table(["Command", "Seconds", "MB"], [whole_run()])
