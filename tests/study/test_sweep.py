import json

import pytest

import tokbench
from tokbench.corpus.split import hold_out
from tokbench.evaluation.size_curve import Point, Sweep


@pytest.mark.parametrize("kind", ["bpe", "hf-bpe", "superword"])
def test_each_point_equals_a_training_at_that_size(sample, kind):
    split, sizes = hold_out(tokbench.read_corpus(sample)), [257, 500, 1500, 4000]
    (test,) = split.test.blocks()
    expected = [len(tokbench.train(kind, split.train, size).encode_batch(test).ids) for size in sizes]
    points = tokbench.sweep(sample, [kind], sizes).points
    assert [(point.vocab_size, point.tokens) for point in points] == list(zip(sizes, expected, strict=True))


def test_the_knee():
    def knees(*tokens):
        return Sweep([Point("k", 1000 * n, count, 1, True) for n, count in enumerate(tokens, 1)]).knees

    assert knees(100, 60, 30, 28, 27) == {"k": 3000}
    assert knees(100, 80, 60) == knees(100) == {}


def test_sizes_out_of_reach_are_reported(cli, sample, tmp_path):
    outcome = cli("sweep", sample, "-k", "bpe", "-k", "sp-bpe", "--sizes", "100,3000,90000,99000", "--json")
    sizes = [point["vocab_size"] for point in json.loads(outcome.out)["points"]]
    assert [size == 3000 for size in sizes] == [True, False, True, False]
    assert max(sizes) < 90000
    assert outcome.err.count("Left out") == 2
    assert cli("sweep", sample, "--sizes", "10,20").failed_with("too small")
    assert cli("sweep", sample, "--sizes", "2k").failed_with('"2k"')


def test_a_curve_for_people(cli, sample, tmp_path):
    outcome = cli(
        "sweep", sample, "--test", sample, "-k", "bpe,word", "--sizes", "300,1000,4000", "--html", "c.html"
    )
    assert "◆" in outcome.out
    assert "in the training text" in outcome.err
    assert "<svg" in (tmp_path / "c.html").read_text("utf-8")


def test_the_size_for_a_model_does_not_depend_on_the_range(sample):
    def swept(*sizes, model="96x4"):
        return tokbench.sweep(sample, ["bpe"], sizes, model=model)

    every = swept(500, 750, 1000, 1500, 2000, 3000, 4000).points
    best = min(every, key=lambda point: point.tokens * (12 * 4 * 96 + point.vocab_size)).vocab_size
    assert 500 < best < 4000
    for sizes in ((300, 5000), (450, 900, 1800, 3600), (400, 1100, 1400, 4100)):
        assert swept(*sizes).recommended_sizes == {"bpe": best}
    assert swept(300, 500).to_json()["outside_range"] == {"bpe": "above"}
    assert swept(3000, 4000, model="8x1").to_json()["outside_range"] == {"bpe": "below"}
    assert swept(300, 500).recommended_sizes == {"bpe": None}


def test_a_model_adds_its_costs(cli, sample, trained, tmp_path):
    byte = trained("byte")
    row = tokbench.compare([byte], sample, model="512x8")["byte"]
    layers, matrix = 25_165_824, 512 * byte.vocab_size
    assert row["flops_per_byte"] == 6 * (layers + matrix)
    assert row["embedding_share"] == 2 * matrix / (layers + 2 * matrix)
    done = cli("sweep", sample, "--model", "512x8", "--sizes", "500,1000", "--html", "c.html")
    assert "FLOPs/B" in done.out and "outside the range" in done.out
    assert "outside the range" in (tmp_path / "c.html").read_text("utf-8")
    for command in ("run", "sweep"):
        assert cli(command, sample, "--model", "512").failed_with("512x8")


def test_a_run_has_the_true_curve_of_superword(sample, tmp_path):
    done = tokbench.run(sample, tmp_path, kinds=["superword"], vocab_size=2000, model="32x2")
    alone = tokbench.sweep(sample, ["superword"], [500, 1000, 2000, 4000, 8000], model="32x2")
    assert done.comparison.data["sweep"] == alone.to_json()
    assert done.comparison["superword"]["flops_per_byte"] == alone.to_json()["points"][2]["flops_per_byte"]
    assert "For superword in a 32x2 model" in str(done)


def test_sizes_add_up_as_kinds_do(cli, sample):
    outcome = cli("sweep", sample, "--sizes", "500,700", "--sizes", "1000", "--json")
    assert [point["vocab_size"] for point in json.loads(outcome.out)["points"]] == [500, 700, 1000]
