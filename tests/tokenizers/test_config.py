"""Roles, templates and settings are read from a model's files, and follow the tokenizer."""

import json
import pickle
from dataclasses import replace

import pytest

import tokbench
from tokbench import TokbenchError
from tokbench.tokenizers import Config

END = "<|endoftext|>"


@pytest.fixture
def folder(trained, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(trained("bpe").model_bytes())
    return tmp_path


def write_settings(folder, name="tokenizer_config.json", **settings):
    (folder / name).write_text(json.dumps(settings), "utf-8")


def test_deepseeks_end_token_is_read_from_its_settings(published):
    tokenizer = tokbench.load(published("deepseek").parent)
    assert tokenizer.roles["eos"] == "<｜end▁of▁sentence｜>"
    assert tokenizer.encode("", bos=True, eos=True) == [0, tokenizer.eot_id] == [0, 1]


def test_stated_roles_beat_usual_names(folder):
    write_settings(folder, eos_token={"content": "<turn>"}, model_max_length=77, name_or_path="/home/me")
    write_settings(
        folder, "special_tokens_map.json", pad_token=END, image_token="<picture>", add_bos_token=None
    )
    tokenizer = tokbench.load(folder)
    assert tokenizer.roles == {"eos": "<turn>", "pad": END, "image": "<picture>"}
    assert tokenizer.id_to_token(tokenizer.eot_id) == "<turn>"
    assert tokenizer.config.settings == {"model_max_length": 77, "add_bos_token": None}

    write_settings(folder, eos_token=None)
    assert "eos" not in tokbench.load(folder).roles


def test_templates_in_files_replace_those_in_the_settings(folder):
    listed = [{"name": "default", "template": "a"}, {"name": "rag", "template": "b"}]
    write_settings(folder, chat_template=listed)
    assert tokbench.load(folder).config.chat_templates == {"default": "a", "rag": "b"}

    (folder / "chat_template.jinja").write_bytes("\ufeff用户\r\n".encode())
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tool_use.jinja").write_bytes(b"c")
    tokenizer = tokbench.load(folder)
    assert tokenizer.config.chat_templates == {"default": "用户\n", "tool_use": "c"}
    assert tokenizer.chat_template == "用户\n"


def test_an_older_exports_splitting_of_markers_is_not_passed_on(folder):
    write_settings(folder, exported_by="tokbench", split_special_tokens=True)
    assert tokbench.load(folder).config.settings == {}


@pytest.mark.parametrize("kind", ["char", "bpe", "sp-bpe"])
def test_the_configuration_survives_saving_and_pickling(kind, trained, tmp_path):
    plain = trained(kind)
    config = Config({"mask": plain.roles["eos"], "eos": None}, {"default": "甲"}, {"model_max_length": 9})
    tokenizer = plain.with_config(config)
    for copy in (tokbench.load(tokenizer.save(tmp_path / "x")), pickle.loads(pickle.dumps(tokenizer))):
        assert (copy.config, copy.roles, copy.fingerprint) == (config, tokenizer.roles, plain.fingerprint)
    assert (plain.config, "eos" in plain.roles) == (Config(), True)


def test_a_role_needs_its_token(trained):
    with pytest.raises(TokbenchError, match="not a token"):
        trained("bpe").with_config(roles={"pad": "<nothing>"})
    tokenizer = trained("bpe").with_config(roles={"pad": END}, chat_template="a")
    bare = tokenizer.with_model(replace(tokenizer.model, vocab=tokenizer.model.vocab[:-1], added_tokens=()))
    assert (bare.roles, bare.chat_template) == ({}, "a")


def test_ends_are_added_and_skipped_on_request(trained):
    tokenizer, texts = trained("sp-bpe"), ["宝玉", "", "</s>"]
    bos, eos = tokenizer.role_id("bos"), tokenizer.role_id("eos")
    rows = [[bos, *tokenizer.encode(text), eos] for text in texts]
    assert [tokenizer.encode(text, bos=True, eos=True) for text in texts] == rows
    batch = tokenizer.encode_batch(texts, bos=True, eos=True)
    assert batch.tolist() == rows
    assert tokenizer.decode_batch(batch, skip_special=True) == texts
    assert tokenizer.decode(rows[0]) == "<s>宝玉</s>"
    assert len(tokenizer) == tokenizer.vocab_size
    with pytest.raises(TokbenchError, match="no bos token"):
        trained("bpe").encode("a", bos=True)


def test_a_padded_batch(trained):
    tokenizer = trained("hf-wordpiece")
    (a, b), (pad, cls, sep) = tokenizer.encode("宝玉"), map(tokenizer.role_id, ("pad", "cls", "sep"))
    ids, mask = tokenizer.encode_padded(["宝玉笑道", "", "玉"], bos=True, eos=True, max_length=4)
    assert ids.tolist() == [[cls, a, b, sep], [cls, sep, pad, pad], [cls, b, sep, pad]]
    assert mask.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]]

    on_the_left = tokenizer.with_config(Config(settings={"padding_side": "left"}))
    assert on_the_left.encode_padded(["宝玉", "玉"]).ids.tolist() == [[a, b], [pad, b]]
    assert tokenizer.encode_padded([]).ids.shape == (0, 0)
    with pytest.raises(TokbenchError, match="2 or more"):
        tokenizer.encode_padded(["a"], bos=True, eos=True, max_length=1)


@pytest.mark.parametrize("kind", ["char", "word", "bpe"])
def test_copies_keep_their_own_configurations_in_a_worker_too(trained, kind):
    copies = [trained(kind).with_config(chat_template=source) for source in "AB"]
    copies += [pickle.loads(pickle.dumps(each)) for each in copies]
    assert [each.chat_template for each in copies] == [*"ABAB"]
