"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from novel_site import novel_site

import tokbench

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))


def name(page):
    return page.name


@pytest.fixture(scope="module", params=["sample", "novel"])
def corpus_and_models(request, tmp_path_factory):
    """What the examples start from: a corpus.txt, and some of the models that `run` would leave."""
    folder = tmp_path_factory.mktemp(request.param)
    corpus = shutil.copy(request.getfixturevalue(request.param), folder / "corpus.txt")
    for kind in ("bpe", "sp-bpe", "word"):
        tokbench.train(kind, corpus, {"sample": 3000, "novel": 8000}[request.param]).save(
            folder / "models" / kind
        )
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if {"python", "console"} & dict(blocks(p)).keys()], ids=name
)
def test_examples_run(page, cli, corpus_and_models, tmp_path):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    shutil.copytree(corpus_and_models, tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    names = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "console":
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                outcome = cli(*arguments)
                assert (program, outcome.code) == ("tokbench", 0), f"{line}\n{outcome.err}"


def test_the_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "docs" / "tutorial.zh.ipynb", nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it.
    shell, shown = InteractiveShell(), {}
    with novel_site() as site:
        monkeypatch.setenv("HONGLOUMENG_URL", site.url)
        for code in (cell.source for cell in notebook.cells if cell.cell_type == "code"):
            outcome = shell.run_cell(code)
            outcome.raise_error()
            shown[type(outcome.result).__name__] = shell.display_formatter.format(outcome.result)[0]
    for result, word in {
        "NotebookSegmentation": "咖",
        "Vocabulary": "Han",
        "Run": "sp-bpe",
        "NotebookSweep": "16,000",
    }.items():
        assert word in shown[result]["text/html"]
    assert "黛玉" in shown["Picture"]["image/svg+xml"]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_command_reference_is_current():
    script = runpy.run_path(ROOT / "docs" / "write_commands.py")
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run python docs/write_commands.py"


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= listed


def test_the_chinese_readme_matches_the_english_one():
    def outline(page):
        code = [(language, re.sub(r" *#.*", "", text)) for language, text in blocks(page)]
        return code, [link for link in links(page) if not link[0].startswith("README")]

    assert outline(ROOT / "README.zh.md") == outline(ROOT / "README.md")
