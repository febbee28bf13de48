import textwrap
from itertools import groupby

import pytest

from tokbench import Corpus, TokbenchError, read_corpus
from tokbench.corpus.mixture import Mixture
from tokbench.corpus.split import hold_out

LINES = [
    f"line number {number} of the corpus, long enough to be sketched: {number}\n" for number in range(3000)
]


def test_a_tenth_is_held_out_in_blocks_and_nothing_leaks():
    split = hold_out(Corpus.from_texts(LINES + ["  " + line for line in LINES[::2]]))
    train, test = list(split.train), set(split.test)
    assert sorted([*train, *test]) == sorted(LINES)
    assert split.duplicates == 1500
    assert len(test) == pytest.approx(300, abs=10)
    assert sum(held for held, _ in groupby(line in test for line in LINES)) <= 10


def test_the_seed_decides():
    corpus = Corpus.from_texts(LINES)
    assert list(hold_out(corpus, 1).test) == list(hold_out(corpus, 1).test) != list(hold_out(corpus, 2).test)


def test_nothing_leaks_between_corpora():
    split = hold_out(Mixture([Corpus.from_texts(LINES[:2000]), Corpus.from_texts(LINES[1000:])]))
    assert sorted([*split.train, *split.test]) == sorted(LINES)


def test_tiny_and_one_line_corpora(sample):
    split = hold_out(Corpus.from_texts(["a", "b"]))
    assert sorted([*split.train, *split.test]) == ["a", "b"]
    assert len(list(split.test)) == 1
    assert hold_out(Corpus.from_texts([sample.read_text("utf-8")])).test.summary.bytes > 1000
    with pytest.raises(TokbenchError, match="nothing can be held out"):
        hold_out(Corpus.from_texts(["a", "a"]))


def test_a_summary_estimates_overlap(novel):
    corpus = read_corpus(novel)
    split = hold_out(corpus)
    assert corpus.summary.share_in(split.train.summary) == pytest.approx(0.9, abs=0.07)
    assert read_corpus(novel, documents="file").summary.share_in(corpus.summary) == 1
    assert split.test.summary.share_in(split.train.summary) < 0.03


def test_a_sample_is_seeded_and_of_the_size_asked():
    corpus = Corpus.from_texts(LINES)
    assert corpus.sample(50_000).summary.bytes == pytest.approx(50_000, rel=0.15)
    assert list(corpus.sample(50_000)) == list(corpus.sample(50_000)) != list(corpus.sample(50_000, seed=1))


@pytest.mark.parametrize("documents", [None, "line", "paragraph", "file"])
def test_a_copy_with_another_title_page_does_not_leak(documents, shared, tmp_path):
    book = shared("timemachine.txt").read_text("utf-8")
    (tmp_path / "a.txt").write_text(book, "utf-8")
    (tmp_path / "b.txt").write_text("Another edition\nPrinted elsewhere\n" + book, "utf-8")
    split = hold_out(read_corpus(tmp_path, documents=documents))
    train, test = (
        {line for text in part for line in text.splitlines() if len(line) > 20}
        for part in (split.train, split.test)
    )
    assert len(test) > 200
    assert not train & test


@pytest.mark.parametrize("keep_duplicates", [False, True])
@pytest.mark.parametrize(("name", "width"), [("timemachine.txt", 50), ("hongloumeng.txt", 35)])
def test_a_copy_wrapped_at_another_width_does_not_leak(name, width, keep_duplicates, shared, tmp_path):
    book = shared(name).read_text("utf-8")[:100_000]
    (tmp_path / "a.txt").write_text(book, "utf-8")
    (tmp_path / "b.txt").write_text("\n".join(textwrap.wrap(book, width)), "utf-8")
    split = hold_out(read_corpus(tmp_path), keep_duplicates=keep_duplicates)
    train, test = ("".join("".join(part).split()) for part in (split.train, split.test))
    stretches = [test[start : start + 20] for start in range(0, len(test) - 20, 20)]
    assert len(stretches) > 300
    assert sum(stretch in train for stretch in stretches) < 0.03 * len(stretches)


def test_lines_that_fill_in_a_template_are_no_copies():
    lines = [
        f"{LINES[first].strip()} and then {LINES[second]}" for first in range(50) for second in range(50)
    ]
    assert hold_out(Corpus.from_texts(lines)).duplicates == 0


def test_records_stay_whole_and_near_copies_are_duplicates():
    template = "Answer the question below in one sentence, and give no reasons.\n"
    records = [template + "".join(LINES[start : start + 5]) for start in range(0, 3000, 5)]
    split = hold_out(Corpus.from_texts(records + ["Title\n" + record for record in records]))
    assert sorted([*split.train, *split.test]) == sorted(records)


def test_code_keeps_its_idioms_and_blank_lines(tmp_path):
    code = "".join(f"def check_{number}():\n    return None\n\n\n" for number in range(500))
    (tmp_path / "a.py").write_text(code + code, "utf-8")
    split = hold_out(read_corpus(tmp_path / "a.py"))
    kept = [b"".join(block.data for block in part.blocks()).decode() for part in (split.train, split.test)]
    assert sorted("".join(kept).splitlines()) == sorted(code.splitlines())
    assert kept[1].count("return None") == pytest.approx(50, abs=5)


@pytest.mark.parametrize("keep_duplicates", [False, True])
def test_records_on_one_passage_stay_on_one_side(keep_duplicates):
    template = "Answer the question below in one sentence, and give no reasons.\n"
    records = [
        f"{template}{passage}What does word {word} of passage {number} mean?"
        for word in range(4)
        for number, passage in enumerate(LINES[:300])
    ]
    split = hold_out(Corpus.from_texts(records), keep_duplicates=keep_duplicates)
    train, test = ({record.split("\n")[1] for record in part} for part in (split.train, split.test))
    assert not train & test
    assert len(test) == pytest.approx(30, abs=3)
    assert sorted([*split.train, *split.test]) == sorted(records)


def test_a_passage_under_another_instruction_stays_on_its_side():
    records = [f"{task}\n{line}" for task in ("Translate this.", "Shorten this.") for line in LINES]
    split = hold_out(Corpus.from_texts(records), keep_duplicates=True)
    train, test = ({record.split("\n")[1] for record in part} for part in (split.train, split.test))
    assert not train & test


def test_records_on_the_passages_of_another_corpus_follow_them():
    questions = [f"{line}What does passage {number} mean?" for number, line in enumerate(LINES)]
    book, asked = hold_out(Mixture([Corpus.from_texts(LINES), Corpus.from_texts(questions)])).test.parts
    assert [record.split("\n")[0] + "\n" for record in asked] == list(book)


def test_lines_that_only_end_alike_are_no_overlap():
    log = [
        f'{number} GET /page/{number} 200 "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"\n'
        for number in range(4000)
    ]
    seen, unseen = (Corpus.from_texts(part).summary for part in (log[:2000], log[2000:]))
    assert unseen.share_in(seen) == 0
    assert Corpus.from_texts(log[1000:3000]).summary.share_in(seen) == pytest.approx(0.5, abs=0.1)
