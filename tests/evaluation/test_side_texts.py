"""Parallel text and gold words."""

import csv
import re
import statistics

import pytest

import tokbench
from tokbench import Corpus, TokbenchError
from tokbench.evaluation.gold import read_gold, score_boundaries
from tokbench.evaluation.translations import measure_languages, read_translations


def write(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode(encoding))
    return folder


def conllu(*sentences):
    def row(number, form, misc="_"):
        return "\t".join([number, form, *"_______", misc])

    return "\n\n".join("# a comment\n" + "\n".join(row(*word) for word in words) for words in sentences)


def test_languages_are_held_against_english(trained, tmp_path):
    write(tmp_path, {"deu.txt": "abcd\nefgh\n", "eng.txt": "ab\r\n\r\ncd", "zho.txt": "龘龘\n天地\n"})
    costs = measure_languages({"byte": trained("byte"), "char": trained("char")}, read_translations(tmp_path))
    byte, char = costs.tokenizers
    assert {name: each.cost for name, each in byte.languages.items()} == {"deu": 2, "eng": 1, "zho": 3}
    assert byte.gini == pytest.approx(2 / 9)
    assert char.languages["zho"].unknown_rate == 0.5
    assert read_translations(tmp_path, "ZHO").reference == "zho"


@pytest.mark.parametrize(
    ("files", "languages"),
    [
        (["test.de", "test.en"], ["de", "en"]),
        (["news-ref.deu.txt", "news-src.eng.txt", "news-ref.zho-CN.txt"], ["deu", "eng", "zho-CN"]),
        (["udhr_deu.txt", "udhr_eng.txt"], ["deu", "eng"]),
        (["zho-CN.txt", "zho-TW.txt"], ["zho-CN", "zho-TW"]),
    ],
)
def test_languages_get_short_names(tmp_path, files, languages):
    write(tmp_path, dict.fromkeys(files, "a"))
    assert sorted(read_translations(tmp_path).texts) == languages
    assert read_translations(tmp_path, files[1]).reference == languages[1]


def test_parallel_files_need_no_other_corpus(cli, trained, tmp_path):
    (folder := tmp_path / "texts").mkdir()
    sizes = [n * 7 % 5 + 1 for n in range(40)]
    lines = {"eng": ["abc"] * 40, "deu": ["a" * n for n in sizes], "fra": ["abcabc"] * 40, "zho": ["龘"] * 40}
    write(folder, {f"{name}.txt": "\n".join(own) for name, own in lines.items()})
    models = [word for kind in ("byte", "char") for word in ("-t", trained(kind).save(tmp_path / kind))]
    done = cli("compare", "--parallel", folder, *models, "--csv", "a.csv", "--latex", "a.tex")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    costs = {(row["language"], row["name"]): row for row in rows}
    assert len(rows) == len(costs) == 2 + 2 * 4

    def bounds(language):
        return [float(costs[language, "byte"][key]) for key in ("cost_low", "cost", "cost_high")]

    assert bounds("fra") == [2, 2, 2]
    margin = 1.96 * statistics.pstdev(sizes) / 40**0.5 / 3
    assert bounds("deu") == pytest.approx([1 - margin, 1, 1 + margin], abs=0.02)
    assert [costs["", name]["starred"] for name in ("byte", "char")] == ["False", "True"]
    assert re.search(r"Gini +0\.150 \(.*\) +\* 0\.\d+ \(", done.out) and "By corpus" not in done.out
    latex = (tmp_path / "a.tex").read_text("utf-8")
    assert r"fra & 2.00 (2.00\textendash{}2.00)" in latex
    assert "U+9F98" in latex and "龘" not in latex  # pdfLaTeX would stop at it.
    assert cli("compare", *models).failed_with("--parallel")


@pytest.mark.parametrize(
    ("files", "reference", "words"),
    [
        ({"eng.txt": "a\nb\n", "fra.txt": "a\n"}, None, "fra.txt has 1 line"),
        ({"eng.txt": "a\n\nc\n", "fra.txt": "a\nb\n\n"}, None, "line 2"),
        ({"eng.txt": "a\n"}, None, "two or more"),
        ({"eng.txt": "a\n", "fra.txt": "a\n"}, "deu", "eng, fra"),
    ],
)
def test_files_that_are_not_parallel_are_refused(tmp_path, files, reference, words):
    with pytest.raises(TokbenchError, match=words):
        read_translations(write(tmp_path, files), reference)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_both_gold_formats_give_the_same_scores(trained, tmp_path, encoding):
    joined = "SpaceAfter=No"
    rows = [("1", "宝玉", joined), ("2", "笑", joined), ("3", "道理")], [("1", "好", joined), ("2", "天气")]
    write(tmp_path, {"gold.conllu": conllu(*rows), "gold.txt": "宝玉  笑\u3000道理\r\n\r\n好 天气"}, encoding)
    for name in ("gold.conllu", "gold.txt"):
        gold = read_gold(tmp_path / name)
        char, byte = score_boundaries({kind: trained(kind) for kind in ("char", "byte")}, gold).tokenizers
        assert gold.sentences.texts() == ["宝玉笑道理", "好天气"]
        assert (char.precision, char.recall, char.f1) == (3 / 6, 1, 6 / 9)
        assert byte.precision == 3 / 22


def test_ranges_empty_nodes_and_spaces(trained, tmp_path):
    words = [("1", "va"), ("2-3", "al"), ("2", "a"), ("3", "el"), ("3.1", "x"), ("4", "mar")]
    gold = read_gold(
        write(tmp_path, {"es": conllu(words, [("1-2", "del"), ("1", "de"), ("2", "el")])}) / "es"
    )
    assert gold.sentences.texts() == ["va al mar", "del"]
    assert score_boundaries({"word": trained("word")}, gold).tokenizers[0].f1 == 1


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [("a.txt", "没有空格\n", "no word boundary"), ("a.conllu", "# c\n1 天 _\n", "line 2")],
)
def test_bad_gold_is_refused(tmp_path, name, text, words):
    with pytest.raises(TokbenchError, match=words):
        read_gold(write(tmp_path, {name: text}) / name)


def test_real_files(trained, shared):
    gold = shared("segmentation/zh_gsdsimp-ud-test.conllu")
    tokenizers = [trained("word"), trained("byte")]
    result = tokbench.compare(
        tokenizers, Corpus.from_texts("天"), gold=gold, parallel=shared("parallel/udhr")
    )
    lines = gold.read_text(encoding="utf-8").split("\n")
    assert read_gold(gold).sentences.texts() == [line[9:] for line in lines if line.startswith("# text = ")]
    assert result.data["gold"]["tokenizers"][0]["f1"] > 0.85
    assert result.data["parallel"]["tokenizers"][1]["languages"]["mya"]["cost"] > 4
    assert "Cost by language" in result.to_html() and "Word boundaries" in result.to_markdown()
