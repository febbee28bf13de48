"""Bits per byte of a model that is extended to a new corpus, for each way of making the new rows.

    python benchmarks/adapting.py CORPUS                  the starting rules
    python benchmarks/adapting.py CORPUS --budget 40kB    `adapt` with training

The figures don't depend on the machine, unless the budget is a time.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import tokbench
from tokbench.conversion.measuring import hold_out_tenth, read_control
from tokbench.neural.adaptation import rows
from tokbench.neural.adaptation.architecture import Architecture
from tokbench.neural.adaptation.checkpoint import Checkpoint
from tokbench.neural.adaptation.matching import match
from tokbench.neural.adaptation.scoring import score
from tokbench.neural.adaptation.texts import Texts

DECAYS = {"evenly": 1, "first most": rows.OUTPUT_DECAY, "last most": 1 / rows.OUTPUT_DECAY}


def compare_rules(name, tokenizer, corpus, sample):
    """Each pair of rules is scored with the output layer untied, which equal rules don't notice."""
    source = Architecture(Checkpoint.open(name), torch.device("cpu"))
    matching = match(tokbench.load(name), tokenizer, source.rows)
    texts = Texts(None, hold_out_tenth(tokbench.read_corpus(corpus), 0)[1], read_control(None), sample, 0)
    samples = {"held_out": texts.scored(source.context)["held_out"]}
    model = source.open_whole()
    layers = model.get_input_embeddings, model.get_output_embeddings
    old = [layer().weight.clone() for layer in layers]

    def report(label):
        print(f"{label:<45}{score(source, tokenizer, samples, model)['held_out']:.2f}", flush=True)

    torch.manual_seed(0)
    model.resize_token_embeddings(tokenizer.vocab_size)
    report("transformers' resize_token_embeddings")
    for pair in (("evenly", "evenly"), ("evenly", "first most"), ("last most", "first most")):
        for layer, matrix, rule in zip(layers, old, pair, strict=True):
            layer().weight = torch.nn.Parameter(rows.build_rows(matrix, matching, DECAYS[rule]))
        report(f"input {pair[0]}, output {pair[1]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--add", type=int, default=4000)
    parser.add_argument("--sample", type=int, default=4000, help="bytes of held-out text")
    parser.add_argument("--budget", help="such as 50kB or 10min")
    parser.add_argument("--output", type=Path, help="keep the trained model here")
    options = parser.parse_args()

    tokenizer = tokbench.extend(options.model, options.corpus, options.add).tokenizer
    if not options.budget:
        compare_rules(options.model, tokenizer, options.corpus, options.sample)
        return
    with TemporaryDirectory() as folder:
        done = tokbench.adapt(
            options.model,
            tokenizer,
            options.corpus,
            output=options.output or folder,
            budget=options.budget,
            sample=options.sample,
        )
    text = done.held_out
    lost = text.bits_per_byte_untrained - text.bits_per_byte_before
    print(json.dumps(done.to_json(), indent=2))
    print(f"Won back {(text.bits_per_byte_untrained - text.bits_per_byte_after) / lost:.0%}")
    print(f"{time.process_time():.0f} s of CPU time in all")


if __name__ == "__main__":
    main()
