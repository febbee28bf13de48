"""The trial's model and its accounting, against values worked out by hand and against transformers."""

import math
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the neural extra")

import torch

import tokbench
from tokbench.arrays import TextBlock
from tokbench.evaluation.model_shape import ModelShape
from tokbench.neural import training, trials
from tokbench.neural.decoder import Transformer
from tokbench.neural.jobs import cut_into_contexts
from tokbench.neural.scorer import DecoderScorer

TINY = ModelShape(16, 1)


@pytest.fixture(scope="module")
def enter(sample, trained):
    """`enter("bpe")` is a scorer's arguments, with 20 kB of the sample to train on and 4 kB to score."""
    text = sample.read_text("utf-8")
    held_out = trials.cut_into_blocks([tokbench.Corpus.from_texts([text[-1600:]])], 10**6, seed=0)
    return lambda kind: trials.encode_inputs(trained(kind), TextBlock.of([text[:8000]]), held_out)


def scrambled(shape, vocab_size):
    model = Transformer(shape, torch.ones(vocab_size), seed=0)
    generator = torch.Generator().manual_seed(1)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn(weight.shape, generator=generator)
    return model


def test_the_decoder_is_llama():
    pytest.importorskip("transformers", reason="needs the neural extra")
    twin = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "llama_twin.py"))["llama_twin"]
    model, ids = scrambled(ModelShape(64, 2), 50), torch.arange(60).view(3, 20) * 7 % 50
    torch.testing.assert_close(model.logits(model(ids)), twin(model)(ids).logits, atol=1e-4, rtol=1e-4)


def test_the_shape_counts_the_decoders_parameters_and_flops():
    shape = ModelShape(96, 3)
    matrices = [
        each.numel() for each in Transformer(shape, torch.ones(500), 0).parameters() if each.dim() == 2
    ]
    assert sum(matrices) == shape.parameters(500) == 331_776 + 96_000
    assert shape.flops_per_token(500) == 6 * (331_776 + 48_000)


@pytest.mark.parametrize("kind", ["bpe", "sp-unigram", "byte"])
def test_an_untrained_model_costs_log_v_for_each_token_of_each_block(kind, enter):
    tokenizer, train, test = enter(kind)
    (bits,) = DecoderScorer(TINY, [0], 256, text_bytes=0)(tokenizer, train, test)
    tokens = np.bincount(test.blocks, test.tokens.lengths, test.block_count)
    assert tokens.sum() == len(tokenizer.encode(test.text.data.decode()))
    assert bits == pytest.approx(tokens * math.log2(tokenizer.vocab_size))


def test_a_model_starts_from_the_counts_of_the_text_that_it_reads(enter):
    (job,) = DecoderScorer(TINY, [0], 256, text_bytes=5000).jobs(*enter("bpe"))
    counts = np.bincount(np.concatenate([job.train[row] for row in job.order]), minlength=job.vocab_size) + 1
    classes = training.TokenClasses(job)
    assert classes.sizes[-1] == np.count_nonzero(counts == 1) > 1000
    model = Transformer(TINY, torch.from_numpy(classes.prior), seed=0)
    bits = training.score(model, classes, job.test, np.flatnonzero(job.test.lengths))
    assert bits == pytest.approx(-np.log2(counts / counts.sum())[job.test.ids], abs=1e-4)


def test_a_token_is_scored_from_its_own_context_alone(enter):
    (job,) = DecoderScorer(TINY, [0], 64, text_bytes=5000).jobs(*enter("byte"))
    classes = training.TokenClasses(job)
    model, expected = scrambled(TINY, len(classes.sizes)), []
    rows = np.array([3, len(job.test) - 1])
    ids = torch.from_numpy(classes.of_token[job.test.ids])
    for row in rows:
        for at in range(*job.test.offsets[row : row + 2]):
            logits = model.logits(model(ids[None, job.test.offsets[row] - 1 : at]))[0, -1]
            expected.append(-math.log2(logits.softmax(0)[ids[at]].item() / classes.sizes[ids[at]]))
    assert training.score(model, classes, job.test, rows) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", ["bpe", "sp-bpe", "superword", "byte"])
def test_contexts_span_the_same_bytes_whatever_the_tokenizer(kind, enter):
    tokenizer, train, _ = enter(kind)
    contexts = cut_into_contexts(tokenizer, train, 100)
    assert len(contexts) == math.ceil(len(train.text.data) / 100)
    ends = tokenizer.align(train.text).ends
    assert np.array_equal(np.repeat(np.arange(len(contexts)), contexts.lengths), (ends - 1) // 100)


def test_equal_text_is_the_same_contexts_in_the_same_order(enter):
    size = len(enter("bpe").train.text.data)
    scorer = DecoderScorer(TINY, [0, 1], 256, text_bytes=size)
    (first, other_seed), (second, _) = (scorer.jobs(*enter(kind)) for kind in ("bpe", "byte"))
    assert first.order.tolist() == second.order.tolist() != other_seed.order.tolist()
    assert sorted(first.order) == list(range(len(first.train)))
    (twice, _) = replace(scorer, text_bytes=2 * size).jobs(*enter("bpe"))
    assert set(np.bincount(twice.order)) == {2}


def test_equal_compute_charges_the_output_layer(enter):
    scorer = DecoderScorer(TINY, [0], 256, text_bytes=5000, flops=400_000_000)
    (bpe,), (byte,) = (scorer.jobs(*enter(kind)) for kind in ("bpe", "byte"))
    for job in (bpe, byte):
        affordable = 400_000_000 // (6 * (12 * 16**2 + job.vocab_size * 16))
        assert affordable - job.train.lengths.max() < job.tokens <= affordable
    assert len(bpe.order) < len(byte.order)
    assert bpe.order.tolist() == byte.order[: len(bpe.order)].tolist()


def test_a_context_inside_one_long_token_is_passed_over():
    text = "=" * 64 + " a b c d e f g h i j k l m n o p\n"
    tokenizer = tokbench.train("bpe", tokbench.Corpus.from_texts([text * 9]), vocab_size=280)
    held_out = trials.cut_into_blocks([tokbench.Corpus.from_texts([text * 3])], 10**6, seed=0)
    entrant, scorer = (
        trials.encode_inputs(tokenizer, TextBlock.of([text * 9]), held_out),
        DecoderScorer(TINY, [0], 16, 900),
    )
    assert 0 in scorer.jobs(*entrant)[0].train.lengths
    assert 0 < scorer(*entrant).sum() < len(entrant.test.tokens.ids) * math.log2(tokenizer.vocab_size)


def test_the_sampled_softmax_has_the_full_ones_denominator_on_average():
    model, targets, random = scrambled(TINY, 300), np.array([7]), np.random.default_rng(0)
    states = model(torch.tensor([[5]]))[0].detach()
    full = torch.nn.functional.cross_entropy(model.logits(states), torch.tensor([7])).item()
    weights = np.linspace(1, 3, 300)

    def loss(count):
        chances = training.choose_chances(weights, targets, count)
        return training.compute_sampled_loss(model, states, targets, chances, random).item()

    assert loss(299) == pytest.approx(full)
    assert np.exp([loss(40) for _ in range(500)]).mean() == pytest.approx(math.exp(full), rel=0.03)
