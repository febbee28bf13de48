"""The manual's recipes for a kind and an export target, each saved as one file and then used."""

import re
import sys
from pathlib import Path

import pytest
import tokenizers

import tokbench
from tokbench import Corpus, TokbenchError, plugins
from tokbench.conversion import exporting

ROOT = Path(__file__).parents[2]
TEXT = "Hello, 宝玉? 龘"


def recipe(page, containing):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if containing in block)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """`install("ascii", code)` registers the `ASCII` of that code, as installing a package would."""

    def install(name, code):
        info = tmp_path / "site" / "recipe-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: recipe\nVersion: 1.0\n", "utf-8")
        (info / "entry_points.txt").write_text(
            f"[{plugins.KINDS}]\n{name} = recipe:{name.upper()}\n", "utf-8"
        )
        (info.parent / "recipe.py").write_text(code, "utf-8")
        monkeypatch.syspath_prepend(info.parent)
        plugins.find_entry_points.cache_clear()

    yield install
    plugins.find_entry_points.cache_clear()
    sys.modules.pop("recipe", None)


@pytest.mark.parametrize(("name", "page"), [("ascii", "docs/plugins.md"), ("letters", "CONTRIBUTING.md")])
def test_a_kind_is_trained_exported_and_extended(name, page, install, cli, sample, tmp_path):
    install(name, recipe(page, f"{name.upper()} = Kind("))
    (tmp_path / "small.txt").write_text("Hello there, world?\n", "utf-8")
    assert cli("train", name, "small.txt", "-o", "m").code == 0
    base = tokbench.load(tmp_path / "m")

    assert cli("export", "m", "--to", "hf", "-o", "out", "--check", sample).code == 0
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert library.encode(TEXT).ids == base.encode(TEXT)

    done = tokbench.extend(base, Corpus.from_texts(["宝玉 宝玉\n"] * 9), add=3, output=tmp_path / "more")
    more = tokbench.load(tmp_path / "more")
    assert [more.tokens[id] for id in done.parts] == ["宝", "玉", "宝玉"]
    assert more.encode("Hello宝玉") == [*base.encode("Hello"), base.vocab_size + 2]


def test_a_model_that_is_unlike_its_tokenizer_is_refused(install, sample, tmp_path):
    install("ascii", recipe("docs/plugins.md", "ASCII = Kind(").replace("unk_id=self.unk_id", "unk_id=0"))
    tokenizer = tokbench.train("ascii", sample)
    with pytest.raises(TokbenchError, match="gives other ids"):
        tokbench.export(tokenizer, "hf", tmp_path / "out")
    with pytest.raises(TokbenchError, match="gives other ids"):
        tokbench.extend(tokenizer, sample, add=5)


def test_an_export_target_is_one_file(cli, trained, tmp_path, monkeypatch):
    (folder := tmp_path / "targets").mkdir()
    (folder / "to_gpt2.py").write_text(recipe("CONTRIBUTING.md", "TARGET = "), "utf-8")
    monkeypatch.setattr(exporting, "__path__", [*exporting.__path__, str(folder)])
    for kind in ("hf-bpe", "bpe", "sp-bpe"):
        trained(kind).save(tmp_path / kind)

    assert cli("export", "hf-bpe", "--to", "gpt2", "-o", "out").code == 0
    library = tokenizers.ByteLevelBPETokenizer(
        str(tmp_path / "out.vocab.json"), str(tmp_path / "out.merges.txt")
    )
    assert library.encode(TEXT).ids == trained("hf-bpe").encode(TEXT)
    for kind in ("bpe", "sp-bpe"):
        assert cli("export", kind, "--to", "gpt2", "-o", "other").failed_with("with GPT-2's split")
    # A target that refuses a tokenizer doesn't speak for the others of its library.
    assert exporting.explain_missing_runtime(trained("bpe")) is None
