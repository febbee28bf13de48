import json
from dataclasses import replace
from functools import cache

import pytest
import tokenizers

import tokbench
from tokbench import Corpus, TokbenchError
from tokbench.conversion.derived import strip_steps
from tokbench.conversion.exporting.edge_cases import EDGE_CASES
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.usage import count_usage

ROBERTA, BERT = "FacebookAI/roberta-base", "google-bert/bert-base-cased"
KINDS = ["bpe", "hf-unigram", "hf-wordpiece", "sp-bpe", "sp-unigram"]
BASES = [*KINDS, ROBERTA, BERT, "mistral"]


@pytest.fixture(scope="session")
def chapters(english, tmp_path_factory):
    """The start of the novel, and a later part."""
    text, folder = english.read_text("utf-8"), tmp_path_factory.mktemp("chapters")
    (folder / "early.txt").write_text(text[:20_000], "utf-8")
    (folder / "late.txt").write_text(text[20_000:40_000], "utf-8")
    return folder / "early.txt", folder / "late.txt"


@pytest.fixture(scope="session")
def base(english, hub, published):
    @cache
    def make(name):
        if name in KINDS:
            return tokbench.train(name, english, vocab_size=2500)
        return hub(name) if "/" in name else tokbench.load(published(name))

    return make


@pytest.fixture(scope="session")
def pruned(base, chapters):
    return cache(lambda name: tokbench.prune(base(name), chapters[0], test=chapters[1]))


def old_ids(done, text):
    return [done.parts[id][0] for id in done.tokenizer.encode(text)]


@pytest.mark.parametrize("name", BASES)
def test_without_a_size_the_corpus_is_cut_as_before(name, pruned, chapters):
    done, text = pruned(name), chapters[0].read_text("utf-8")

    assert done.tokenizer.vocab_size < 0.8 * done.base.vocab_size
    assert list(done.tokenizer.special_tokens) == list(done.base.special_tokens)
    for part in [text, *filter(str.strip, text.splitlines() + text.splitlines(keepends=True))]:
        assert old_ids(done, part) == done.base.encode(part)
    assert done.held_out.tokens_after > done.held_out.tokens_before


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize("change", [-400, 150])
def test_a_size_is_met_by_reachable_tokens_and_no_text_is_lost(name, change, pruned, chapters, tmp_path):
    base, size = pruned(name).base, pruned(name).tokenizer.vocab_size + change
    tokbench.prune(base, chapters[0], size, test=chapters[1], output=tmp_path / "small")
    small = tokbench.load(tmp_path / "small")
    longer = {token: id for token, id in small.model.ordinary_ids.items() if len(token) > 1}
    longer = {token: id for token, id in longer.items() if not token.startswith("##")}

    assert small.vocab_size == size
    assert strip_steps(small, small.model).encode_batch(longer).tolist() == [[id] for id in longer.values()]
    for text in EDGE_CASES:
        if base.decode(base.encode(text)) == text and not base.model.has_affixes:
            assert small.decode(small.encode(text)) == text


@pytest.mark.parametrize("name", [ROBERTA, BERT, "mistral", "google-t5/t5-small"])
def test_it_beats_keeping_the_first_tokens_on_held_out_text(name, pruned, chapters):
    base, size = pruned(name).base, pruned(name).tokenizer.vocab_size - 400
    # A corpus that needs nothing leaves all the room to the base's first tokens.
    first = tokbench.prune(base, Corpus.from_texts(["."]), size, test=chapters[1])
    chosen = tokbench.prune(base, chapters[0], size, test=chapters[1])

    assert chosen.held_out.tokens_after < first.held_out.tokens_after


def test_the_held_out_cost_is_not_hidden_by_keeping_what_that_text_needs(base, chapters):
    done = tokbench.prune(base(ROBERTA), chapters[0])

    assert done.held_out.tokens_after > 1.1 * done.held_out.tokens_before
    assert count_usage(done.tokenizer, corpus := tokbench.read_corpus(chapters[0])).tokens == (
        count_usage(done.base, corpus).tokens
    )


@pytest.mark.parametrize("name", [ROBERTA, BERT])
def test_the_post_processor_and_the_padding_follow_their_tokens(name, base, chapters):
    library = tokenizers.Tokenizer.from_buffer(base(name).model_bytes())
    mask = base(name).roles["mask"]
    library.enable_padding(pad_token=mask, pad_id=library.token_to_id(mask), length=8)
    library.post_processor = tokenizers.processors.Sequence(
        [tokenizers.processors.BertProcessing(*[(mask, library.token_to_id(mask))] * 2)]
    )
    for source in (base(name), HuggingFaceTokenizer(library.to_str().encode())):
        small = tokbench.prune(source, chapters[0], test=chapters[1]).tokenizer
        before, after = (tokenizers.Tokenizer.from_buffer(each.model_bytes()) for each in (source, small))

        assert list(map(after.id_to_token, after.encode("The Time").ids)) == before.encode("The Time").tokens


def test_a_rank_file_and_a_bpe_with_suffixes(published, chapters, english):
    library = tokenizers.CharBPETokenizer()
    library.train([str(english)], vocab_size=2000, show_progress=False)
    text = chapters[0].read_text("utf-8")
    for source in (tokbench.load(published("llama3")), HuggingFaceTokenizer(library.to_str().encode())):
        done = tokbench.prune(source, chapters[0], test=chapters[1])

        assert done.dropped > 500
        assert old_ids(done, text) == source.encode(text)


def test_a_mixture_s_weights_decide_what_stays(base, tmp_path):
    (tmp_path / "a.txt").write_text("the machine\n" * 50, "utf-8")
    (tmp_path / "b.txt").write_text("the darkness\n" * 50, "utf-8")
    size = tokbench.prune(base(ROBERTA), tmp_path / "b.txt").tokenizer.vocab_size
    for heavy, light, word in (("a", "b", " machine"), ("b", "a", " darkness")):
        mixture = {str(tmp_path / f"{heavy}.txt"): 9, str(tmp_path / f"{light}.txt"): 1}

        assert len(tokbench.prune(base(ROBERTA), mixture, size).tokenizer.encode(word)) == 1


def test_pruning_and_extending_swap_tokens_at_the_same_size(base, chapters, sample):
    source = base("bpe")
    small = tokbench.prune(source, chapters[0], source.vocab_size - 500).tokenizer
    swapped = tokbench.extend(small, sample, 500, control=chapters[0])

    assert swapped.tokenizer.vocab_size == source.vocab_size
    assert swapped.held_out.tokens_after < 0.6 * swapped.held_out.tokens_before
    assert swapped.control.tokens_after <= count_usage(source, tokbench.read_corpus(chapters[0])).tokens


def test_the_command_writes_the_map_and_counts_parameters(cli, base, chapters, tmp_path):
    source = base(BERT)
    result = json.loads(cli("prune", f"hf:{BERT}", chapters[0], "-o", "small", "--json").out)
    small, listing = (
        tokbench.load(result["model"]),
        json.loads((tmp_path / result["new_tokens"]).read_bytes()),
    )

    assert result["parameters_saved"] == 768 * (source.vocab_size - small.vocab_size)
    assert (listing["base_vocab_size"], listing["model_sha256"]) == (source.vocab_size, small.fingerprint)
    assert [source.tokens[token["old_ids"][0]] for token in listing["tokens"]] == small.tokens
    assert small.config == replace(source.config, tokenizer_class=None)
    assert "Parameters saved: 100\n" in (
        cli("prune", "small", chapters[0], "--vocab-size", len(small) - 10, "--width", 10, "-o", "less").out
    )


@pytest.mark.parametrize(
    ("config", "per_token"),
    [
        ('{"n_embd": 8}', 8),
        ('{"hidden_size": 8, "tie_word_embeddings": false}', 16),
        ("{}", None),
    ],
)
def test_a_folders_config_gives_the_parameters_saved(config, per_token, base, chapters, tmp_path):
    source = base("bpe")
    tokbench.export(source, "hf", tmp_path)
    (tmp_path / "config.json").write_text(config)
    pruning = tokbench.prune(tmp_path, chapters[0], vocab_size=len(source) - 10)
    assert pruning.parameters_saved == (per_token and 10 * per_token)


def test_what_cannot_be_pruned_is_refused(base, trained, chapters):
    with pytest.raises(TokbenchError, match="BPE, Unigram or WordPiece"):
        tokbench.prune(trained("char"), chapters[0])
    for size in (100, 10_000):
        with pytest.raises(TokbenchError, match="from 257 to 2,500"):
            tokbench.prune(base("bpe"), chapters[0], size)


def test_extending_on_the_same_text_names_the_pruning(pruned, chapters, caplog):
    tokbench.extend(pruned("bpe").tokenizer, chapters[0], add=10)
    assert "pruned on the held-out text" in caplog.text
