import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokbench import TokbenchError
from tokbench.study.plan import read_study

STUDY = """
sizes = [600, 900]
kinds = ["bpe", "word", { kind = "bpe", name = "bpe-gpt2", options = { split = "gpt2" } }]
seed = 1

[options.word]
stop_words = "stop.txt"

[[corpora]]
path = "中文.txt"
weight = 3

[[corpora]]
path = "rows/*.jsonl"
field = "body"
weight = 1
"""


@pytest.fixture
def study(tmp_path, sample):
    folder = tmp_path / "study [1]"
    (folder / "rows").mkdir(parents=True)
    (folder / "中文.txt").write_bytes(sample.read_text("utf-8").encode("gb18030"))
    rows = (json.dumps({"body": f"Row {n} says that {n * n} is a square.\n"}) for n in range(5000))
    (folder / "rows" / "a.jsonl").write_text("\n".join(rows), "utf-8")
    (folder / "stop.txt").write_text("的\n", "utf-8")
    (folder / "study.toml").write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    return folder / "study.toml"


def test_a_study_mixes_its_corpora_and_draws_its_sizes(cli, study):
    report = json.loads(cli("run", study, "--json").out)
    names = {"bpe-600", "bpe-900", "word", "bpe-gpt2-600", "bpe-gpt2-900"}
    assert {row["name"] for row in report["tokenizers"]} == names
    assert [p["vocab_size"] for p in report["sweep"]["points"] if p["kind"] == "bpe-gpt2"] == [600, 900]
    chinese, english = (corpus["bytes"] for corpus in report["corpora"])
    assert chinese / english == pytest.approx(3, rel=0.35)


def test_a_second_run_reuses_only_what_is_unchanged(cli, study, tmp_path, trained):
    def trained_again():
        return set(re.findall(r"Trained (\S+):", cli("run", study).err))

    everything = trained_again()
    assert len(everything) == 5
    assert trained_again() == set()
    study.with_name("stop.txt").write_text("了\n", "utf-8")
    assert trained_again() == {"word"}
    study.write_text(STUDY.replace('"gpt2"', '"cl100k"'), "utf-8")
    assert trained_again() == {"bpe-gpt2-600", "bpe-gpt2-900"}
    (tmp_path / "models" / "bpe-600.model").write_bytes(trained("bpe").model_bytes())
    assert cli("run", study).failed_with("bpe-600.model", "never overwritten")
    (tmp_path / "models" / "bpe-600.model").unlink()
    assert trained_again() == {"bpe-600"}
    corpus = study.with_name("中文.txt")
    corpus.write_bytes(corpus.read_bytes().replace("黛玉".encode("gbk"), "宝钗".encode("gbk")))
    assert trained_again() == everything


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sizes", "size", '"sizes"'),
        ("600", '"many"', "whole number"),
        ("weight = 1", "", "every corpus a weight"),
        ("weight = 1", "weight = 0", "weight"),
        ('"bpe-gpt2"', '"../x"', "file name"),
        ('"bpe-gpt2"', '"BPE"', "same name"),
        ("split =", "spilt =", '"split"'),
        ("options.word", "options.char", "bpe, word"),
        ("seed = 1", "seed = true", "whole number"),
        ('"stop.txt"', '"C:\\stop.txt"', "single quotes"),
    ],
)
def test_mistakes_are_named(cli, study, old, new, words):
    study.write_text(STUDY.replace(old, new, 1), "utf-8")
    assert cli("run", study).failed_with("study.toml", words)


def test_sites_and_labels_are_not_paths(study):
    study.write_text('corpora = ["hongloumeng"]\ntokenizers = ["mine=m/x", "g=hf:a/b"]', "utf-8")
    read = read_study(study)
    assert read.corpora[0].places == "hongloumeng"
    assert read.tokenizers == [f"mine={study.parent / 'm' / 'x'}", "g=hf:a/b"]


values = st.sampled_from(
    ["1", "-1", "nan", "1e999", "true", '""', '"\\u0000"', '"~x"', "[]", "[[1]]", "{}", "2027-01-01"]
)


@given(data=st.data())
def test_any_study_file_is_read_or_refused(tmp_path_factory, data):
    text = STUDY.replace('"stop.txt"', '["的"]')
    for _ in range(data.draw(st.integers(1, 3))):
        spot = data.draw(
            st.sampled_from(list(re.finditer(r'"[^"\n]*"|\[[^\[\]\n]*\]|\{[^{}\n]*\}|\w+', text)))
        )
        text = text[: spot.start()] + data.draw(values | st.text(max_size=3)) + text[spot.end() :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_text(text, "utf-8")
    try:
        assert read_study(path).corpora
    except TokbenchError as error:
        assert "fuzzed.toml" in str(error)
