import math
from collections import Counter

import pytest
import tokenizers

import tokbench
from tokbench.arrays import TextBlock
from tokbench.conversion.exporting.edge_cases import EDGE_CASES
from tokbench.corpus.split import hold_out
from tokbench.engine import sharding
from tokbench.engine.unigram import candidates
from tokbench.errors import TokbenchError


def count_tokens(tokenizer, corpus):
    return sum(len(tokenizer.encode_batch(block).ids) for block in corpus.blocks())


def test_the_workers_and_shards_change_nothing(sample, monkeypatch):
    whole = tokbench.train("unigram", sample, 2000, workers=1)
    monkeypatch.setattr(sharding, "MOST_SHARD", 5000)
    assert tokbench.train("unigram", sample, 2000, workers=3).model_bytes() == whole.model_bytes()


def test_the_likeliest_scores_are_the_log_frequencies_of_the_tokens_in_use(sample):
    tokenizer = tokbench.train("unigram", sample, 2000, likelihood=1)
    uses = Counter(tokenizer.encode(sample.read_text(encoding="utf-8")))
    for id, count in uses.most_common(20):
        assert tokenizer.model.scores[id] == pytest.approx(math.log(count / uses.total()), abs=0.15)


def test_pruning_drops_a_token_that_was_only_a_step_to_another(texts):
    tokenizer = tokbench.train("unigram", texts(*["abc", "xyz"] * 20), 258, special_tokens=[])
    assert set(tokenizer.token_bytes[256:]) == {b"abc", b"xyz"}


def test_likelihood_trades_tokens_for_bits(novel):
    split = hold_out(tokbench.read_corpus(novel), 0)
    fewest, likeliest = (tokbench.train("unigram", split.train, 8000, likelihood=value) for value in (0, 1))
    superword = tokbench.train("superword", split.train, 8000)
    counts = [count_tokens(tokenizer, split.test) for tokenizer in (fewest, likeliest, superword)]
    assert counts[0] < 0.99 * min(counts[1:])
    bits = tokbench.compare({"fewest": fewest, "likeliest": likeliest}, split.test, fit_on=split.train)
    assert bits["likeliest"]["bits_per_byte"] < 0.98 * bits["fewest"]["bits_per_byte"]


@pytest.mark.parametrize(("split", "crosses_spaces"), [("lines", True), ("gpt2", False)])
def test_the_split_chooses_the_boundaries(texts, split, crosses_spaces):
    tokenizer = tokbench.train("unigram", texts(*["the cat sat 1234\n"] * 9), 400, split=split)
    assert (b"the cat sat " in tokenizer.token_bytes) == crosses_spaces


@pytest.mark.parametrize(
    "options", [{}, {"likelihood": 0}, {"split": "deepseek"}, {"split": "gpt2", "likelihood": 0}]
)
def test_the_engine_gives_the_ids_of_tokenizers(sample, options):
    tokenizer = tokbench.train("unigram", sample, 2000, **options)
    texts = [sample.read_text(encoding="utf-8"), *EDGE_CASES, "a" * 999 + " " * 99 + "\n\n 1234567 ==" * 9]
    rows = tokenizer.library.encode_batch(texts, add_special_tokens=False)
    assert tokenizer.pipeline.encode(texts).tolist() == [row.ids for row in rows]


def test_chat_markers_and_spare_ids_are_within_the_size(sample, tmp_path):
    tokenizer = tokbench.train("unigram", sample, 1000, chat="chatml", reserve=4)
    back = tokbench.load(tokbench.export(tokenizer, "hf", tmp_path / "hf").files[-1])
    assert back.vocab_size == 1000 and sorted(back.special_tokens.values()) == list(range(993, 1000))
    assert back.encode("<|im_end|>", special=True) == [back.eot_id]


def test_no_token_is_longer_than_asked(sample):
    tokenizer = tokbench.train("unigram", sample, 1000, max_token_length=5, special_tokens=[])
    assert max(map(len, tokenizer.token_bytes)) == 5


def test_text_never_gives_a_special_token(texts):
    tokenizer = tokbench.train("unigram", texts(*["PAD 终 <s>"] * 30), 300, special_tokens="PAD,终,<s>")
    special = list(tokenizer.special_tokens.values())
    assert special == list(range(tokenizer.vocab_size - 3, tokenizer.vocab_size))
    library = tokenizers.Tokenizer.from_buffer(tokenizer.model_bytes())
    assert [library.token_to_id(text) for text in ("PAD", "终", "<s>")] == special
    for text in ("PAD", "终", "<s>"):
        assert not set(tokenizer.encode_batch(TextBlock.of([text])).ids.tolist()) & set(special)
        assert tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("text", ["a", "1 2", "a" * 5000])
def test_a_text_that_supports_few_tokens(texts, text):
    tokenizer = tokbench.train("unigram", texts(text), 1000)
    assert tokenizer.vocab_size < 1000 and tokenizer.decode(tokenizer.encode(text + "的")) == text + "的"


def test_a_sweep_prunes_once(sample, monkeypatch):
    searches, find = [], candidates.find_candidates
    monkeypatch.setattr(candidates, "find_candidates", lambda *given: searches.append(1) or find(*given))
    points = tokbench.sweep(sample, ["unigram"], [100, 500, 1000, 2000]).points
    assert [point.vocab_size for point in points] == [500, 1000, 2000] and len(searches) == 1
    split = hold_out(tokbench.read_corpus(sample), 0)
    direct = [count_tokens(tokbench.train("unigram", split.train, size), split.test) for size in (500, 2000)]
    assert points[0].tokens == pytest.approx(direct[0], rel=0.03) and points[-1].tokens == direct[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"likelihood": 1.5}, "from 0"), ({"vocab_size": 256}, "least size that works is 257")],
)
def test_bad_options(sample, options, words):
    with pytest.raises(TokbenchError, match=words):
        tokbench.train("unigram", sample, **{"vocab_size": 300} | options)


def test_a_text_of_markers_alone_is_refused(texts):
    with pytest.raises(tokbench.TokbenchError, match="nothing but special tokens"):
        tokbench.train("unigram", texts("<|im_start|><|im_end|>"), 300, chat="chatml")
