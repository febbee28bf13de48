"""`tokbench trial` and `run --trial`, as a user meets them."""

import json
import logging
import sys
from contextlib import contextmanager

import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the neural extra")

import torch

import tokbench
from tokbench.neural.trials import find_trends
from tokbench.progress import shown_by

QUICK = {"model": "16x1", "budget": "20kB"}
QUICK_FLAGS = ["--model", "16x1", "--budget", "20kB"]


@pytest.fixture
def saved(trained, tmp_path):
    """`*saved("bpe", "word")` are the flags that name those tokenizers."""
    return lambda *kinds: [word for kind in kinds for word in ("-t", trained(kind).save(tmp_path / kind))]


def models_of(result):
    return {row["name"]: row for row in result.data["trial"]["models"][-1]["tokenizers"]}


def test_the_command_ranks_the_lossless_and_draws_their_curves(cli, saved, sample, tmp_path):
    outcome = cli("trial", sample, *saved("byte", "word", "bpe"), *QUICK_FLAGS, "--json", "--html", "r.html")
    data = json.loads(outcome.out)
    best, second, word = data["tokenizers"]
    assert (word["name"], word["rank"]) == ("word", None)
    assert word["trial_bits_per_byte"] is word["trial_interval"] is None
    assert (data["recommended"], best["rank"], data["cheapest"]) == (best["name"], 1, "bpe")
    assert best["trial_bits_per_byte"] < second["trial_bits_per_byte"]
    assert best["trial_interval"][0] < best["trial_bits_per_byte"] < best["trial_interval"][1]
    assert data["trial"]["scored_bytes"] == data["corpus"]["bytes"]
    assert "overlap" in [caution["topic"] for caution in data["cautions"]]

    rows = data["trial"]["models"][0]["tokenizers"]
    assert rows[0]["flops"] == pytest.approx(rows[1]["flops"], rel=0.03)
    assert max(row["bytes_read"] for row in rows) == pytest.approx(20_000, rel=0.03)
    assert all(row["curve"][0] > row["curve"][-1] for row in rows if row["name"] == "byte")
    for row in rows:
        assert row["curve"][-1] == pytest.approx(row["bits_per_byte"])
        assert np.mean(row["bits_per_byte_by_seed"]) == pytest.approx(row["bits_per_byte"])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Bits per byte, 16x1" in page
    assert "evidence, not proof" in page


def test_one_tokenizer_entered_twice_ties_with_itself(trained, sample):
    twice = {"one": trained("bpe"), "other": trained("bpe")}
    one, other = tokbench.trial(twice, sample, **QUICK).tokenizers
    assert (one["rank"], other["rank"]) == (1, 1)
    assert one["trial_bits_per_byte"] == other["trial_bits_per_byte"]
    assert other["trial_bits_gap_interval"][0] < 0 < other["trial_bits_gap_interval"][1]


def test_repeated_text_and_a_single_seed_are_told(trained, texts, sample, caplog):
    text = sample.read_text("utf-8")
    pair, train, test = [trained("bpe"), trained("byte")], texts(text[:2000]), texts(text[-2000:])
    once = tokbench.trial(pair, train, test=test, model="16x1", equal="TEXT", seeds=1)
    size = len(text[:2000].encode())
    assert [row["bytes_read"] for row in models_of(once).values()] == [size, size]
    assert not once.data["trial"]["text_repeated"]
    assert "With one seed" in once.to_markdown()
    assert "repeated" not in caplog.text
    thrice = tokbench.trial(pair, train, test=test, model="16x1", budget=3 * size, seeds=1)
    assert thrice.data["trial"]["text_repeated"]
    assert "up to 3.00 passes" in thrice.to_markdown()
    assert "text is repeated" in caplog.text


def test_a_tokenizer_that_can_afford_little_of_the_text_is_named(trained, hub, sample):
    pair = {"bpe": trained("bpe"), "gpt2": hub("openai-community/gpt2")}
    result = tokbench.trial(pair, sample, model="8x1", budget="8kB", context=64, seeds=1)
    assert models_of(result)["gpt2"]["bytes_read"] < 200
    assert "of the text with gpt2" in " ".join(result.data["trial"]["notes"])


def test_each_part_of_a_mixture_has_its_own_figure(trained, sample, tmp_path):
    (tmp_path / "digits.txt").write_text("".join(f"{number:040b}\n" for number in range(400)), "utf-8")
    mixture = {str(sample): 1, str(tmp_path / "digits.txt"): 1}
    data = tokbench.trial([trained("byte")], mixture, seeds=1, **QUICK).data
    prose, digits = (part["tokenizers"][0]["trial_bits_per_byte"] for part in data["corpora"])
    assert prose > data["tokenizers"][0]["trial_bits_per_byte"] > digits
    assert data["trial"]["training_bytes"] < 40_000


def test_several_sizes_show_the_gap_at_each(cli, saved, sample):
    outcome = cli(
        "trial", sample, *saved("bpe", "sp-bpe"), "--model", "16x1,8x1", "--budget", "8kB", "--json"
    )
    trial = json.loads(outcome.out)["trial"]
    assert [each["model"] for each in trial["models"]] == ["8x1", "16x1"]
    small, large = (
        {row["name"]: row["bits_per_byte"] for row in each["tokenizers"]} for each in trial["models"]
    )
    (best, other), (trend,) = large, trial["trends"]
    assert trend["name"] == other
    assert trend["gaps"] == pytest.approx([bits[other] / bits[best] - 1 for bits in (small, large)])
    shown = cli("trial", sample, *saved("bpe", "sp-bpe"), "--model", "16x1,8x1", "--budget", "8kB")
    assert "As the model grows" in shown.out


@pytest.mark.parametrize(
    ("small", "large", "verdict"),
    [(1.01, 1.05, "grows"), (1.05, 1.01, "shrinks"), (0.97, 1.03, "reverses"), (1.02, 1.0201, "unclear")],
)
def test_a_trend_is_named_only_if_it_exceeds_the_noise(small, large, verdict):
    base = np.outer([0.999, 1.001], np.arange(1000, 1100))
    costs = [{"best": base, "other": base * factor} for factor in (small, large)]
    assert find_trends(costs, np.full(100, 500), seed=0)["other"].verdict == verdict


def test_finished_trainings_survive_ctrl_c(trained, sample, cache, caplog):
    @contextmanager
    def interrupting(description, total):
        def advance(*_):
            if any(cache.glob("*.json")):
                raise KeyboardInterrupt

        yield advance

    def run():
        with tokbench.using(workers=1):
            return models_of(tokbench.trial([trained("byte")], sample, seeds=4, model="16x1"))

    threads = torch.get_num_threads()
    caplog.set_level(logging.INFO, "tokbench")
    with shown_by(interrupting), pytest.raises(KeyboardInterrupt):
        run()
    finished = list(cache.glob("*.json"))
    assert 0 < len(finished) < 4
    assert torch.get_num_threads() == threads
    resumed = run()
    assert f"Reusing {len(finished)} finished training" in caplog.text
    assert "will take about" in caplog.text

    finished[0].write_bytes(finished[0].read_bytes()[:50])
    assert run() == resumed
    assert "Reusing 3 finished trainings" in caplog.text


def test_a_cache_that_cannot_be_written_costs_no_result(trained, sample, cache, caplog):
    cache.parent.write_text("in the way", "utf-8")
    assert tokbench.trial([trained("bpe")], sample, seeds=1, **QUICK).recommended == "bpe"
    assert "not saved for reuse" in caplog.text


def test_run_adds_the_trial_and_the_command_reuses_it(cli, sample, tmp_path):
    (tmp_path / "corpus.txt").write_text(sample.read_text("utf-8")[:6000], "utf-8")
    shown = cli("run", "corpus.txt", "--trial", "-k", "bpe,hf-bpe", "--vocab-size", "600")
    assert "For the best model in the trial, use" in shown.out
    report = json.loads((tmp_path / "report.json").read_bytes())
    again = cli("trial", "corpus.txt", "-t", "models/bpe", "-t", "models/hf-bpe", "--json")
    assert "Reusing 4 finished trainings" in again.err
    for row, same in zip(report["tokenizers"], json.loads(again.out)["tokenizers"], strict=True):
        assert row["trial_bits_per_byte"] == same["trial_bits_per_byte"] > 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "big"], ["WIDTHxLAYERS"]),
        (["--model", "50x2"], ["multiple of 8"]),
        (["--model", "65536x999"], ["GB to train", "smaller --model"]),
        (["--equal", "time"], ["compute, text"]),
        (["--seeds", "0"], ["Seeds must"]),
        (["--budget", "soon"], ["--budget takes a size"]),
        (["--budget", "5"], ["amount of text"]),
        (["--context", "1"], ["Context must"]),
        (["--device", "abacus"], ['"abacus"', "--device cpu"]),
        (["--device", "cuda:99"], ['"cuda:99"', "--device cpu"]),
    ],
)
def test_bad_choices_are_refused(flags, words, cli, saved, sample):
    assert cli("trial", sample, *saved("byte"), *flags).failed_with(*words)


def test_there_must_be_something_to_try(cli, saved, sample, tmp_path):
    assert cli("trial", sample, *saved("word")).failed_with("nothing to try")
    (tmp_path / "short.txt").write_text("one\ntwo\nthree\n", "utf-8")
    assert cli("trial", "short.txt", *saved("byte")).failed_with("less than one context")


def test_without_pytorch_the_install_command_comes_before_any_work(cli, sample, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "tokbench.neural.runner")
    outcome = cli("run", sample, "--trial")
    assert outcome.failed_with('pip install ".[neural]"')
    assert "Trained" not in outcome.err


def test_a_budget_under_the_text_repeats_none_of_it(sample, trained):
    for seed in range(4):
        result = tokbench.trial([trained("bpe")], sample, model="8x1", seeds=1, budget="8kB", seed=seed)
        assert not result.data["trial"]["text_repeated"]
