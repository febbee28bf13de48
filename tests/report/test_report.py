"""Every format, the page in a real browser, and the command."""

import csv
import io
import json
import math
import re
from itertools import combinations

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import tokbench
from tokbench import Corpus, TokbenchError
from tokbench.evaluation.size_curve import Point, Sweep
from tokbench.report.page import render_sweep

NAMES = ["</script><img src=x onerror=alert(1)>", "[red]a|b_*`$", "=1+1", "\x1b[2Jx\\input{a}%"]
SWEEP = Sweep(
    [Point("bpe", size, 10**7 // size, 1.0, True) for size in (1000, 2000, 4000)]
    + [Point(NAMES[0], size, 9000 - size, 1.0, False) for size in (1000, 2000, 4000)]
)


@pytest.fixture(scope="module")
def result(trained, sample):
    """Names and text that would be commands if they were not kept as text."""
    tokenizers = dict(zip(NAMES, map(trained, ("bpe", "byte", "sp-bpe", "word")), strict=True))
    corpora = [sample, Corpus.from_texts([f"{name} {name}\n" for name in NAMES], NAMES[0])]
    extras = {"title": NAMES[0], "description": NAMES[3], "settings": {"command": NAMES[0], NAMES[0]: NAMES}}
    return tokbench.compare(tokenizers, corpora, sweep=SWEEP, **extras)


@pytest.fixture
def opened(browser):
    """Open a page, and fail the test if it logs an error or asks for anything."""
    page, faults = browser.new_page(), []
    for event in ("console", "pageerror", "request", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))

    def open_(html, width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.set_content(html)
        return page

    yield open_
    page.close()
    assert not faults


def test_the_page_keeps_text_as_text_and_leads_with_the_advice(result, opened):
    page = opened(result.to_html())
    assert page.inner_text("h1") == NAMES[0]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.inner_text("section >> nth=0 >> h2") == result.recommended
    sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert {"ranking", "intervals", "sizes", "corpora", "passages", "losses", "vocabularies", "settings"} < {
        *sections
    }
    assert page.locator("#sizes polygon").count() == 1


def test_a_click_sorts_and_missing_values_stay_last(result, opened):
    page = opened(result.to_html())
    values = sorted(f"{row['bits_per_byte']:.3f}" for row in result.tokenizers if row["rank"])
    for expected in (values, values[::-1]):
        page.click("#ranking >> text='Bits per byte'")
        assert page.locator("#ranking tbody td:nth-child(7)").all_inner_texts() == [*expected, "–"]


@pytest.mark.parametrize("width", [340, 768])
def test_no_page_scrolls_sideways(result, opened, width):
    for html in (result.to_html(), render_sweep(SWEEP)):
        assert opened(html, width).evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("width", [320, 641, 1200])
def test_the_frontier_is_marked_and_no_names_collide(trained, sample, opened, width):
    """Copies of one tokenizer fall on one spot."""
    named = {f"a-long-name-of-one-family-{n}": trained("bpe") for n in range(4)}
    named |= {"字节": trained("byte"), "sp-bpe": trained("sp-bpe"), "char": trained("char")}
    result = tokbench.compare(named, sample)
    page = opened(result.to_html(), width)
    boxes = page.locator("#frontier .label text:visible").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == len(named)
    for a, b in combinations(boxes, 2):
        gaps = (
            max(a[at] - b[at] - b[size], b[at] - a[at] - a[size])
            for at, size in (("x", "width"), ("y", "height"))
        )
        assert max(gaps) >= 0
    assert all(0 < box["x"] < width - box["width"] for box in boxes)

    frontier, least = set(), math.inf
    for row in sorted(result.tokenizers, key=lambda row: row["tokens"]):
        if row["bits_per_byte"] <= least:
            frontier.add(row["name"])
            least = row["bits_per_byte"]
    marked = page.locator("#frontier svg:has(> polygon) > title").all_text_contents()
    assert {title.partition(":")[0] for title in marked} == frontier < set(named)


def test_a_heading_sticks_with_its_column_of_names(result, opened):
    page = opened(result.to_html(), 340)
    assert page.eval_on_selector("#ranking .frame", "frame => (frame.scrollLeft = 300, frame.scrollLeft)")
    heading, name = (page.locator(f"#ranking {part} .text").first for part in ("thead", "tbody"))
    assert heading.bounding_box()["x"] == name.bounding_box()["x"] > 0


def test_settings_say_that_the_scored_text_was_not_fitted_on(trained, sample):
    scored = Corpus.from_texts(list(tokbench.read_corpus(sample))[:50])
    html = tokbench.compare([trained("bpe")], scored, fit_on=sample).to_html()
    assert "no part of the scored text" in html and "<dt>fit on" not in html


def test_a_notebook_shows_the_page_in_a_frame(result, opened):
    assert opened(result._repr_html_()).frame_locator("iframe").locator("h1").inner_text() == NAMES[0]


@pytest.mark.parametrize("count", [0, 1])
def test_a_sweep_of_few_points(count):
    assert ("<svg" in render_sweep(Sweep(SWEEP.points[:count]))) == bool(count)


def test_csv_holds_numbers_and_no_formula(result):
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert len(rows) == 3 * len(NAMES)
    assert int(rows[0]["tokens"]) == result.tokenizers[0]["tokens"]
    assert "'=1+1" in [row["name"] for row in rows]
    assert "\x1b" not in result.to_csv()


def test_markdown_renders_names_as_text(result):
    html = MarkdownIt().enable("table").render(result.to_markdown())
    assert ">[red]a|b_*`$</td>" in html and "&lt;/script&gt;" in html
    assert "<img" not in html and "\x1b" not in html


def test_latex_holds_only_its_own_commands(result):
    commands = set(re.findall(r"\\([a-zA-Z]+)", result.to_latex()))
    own = {
        "usepackage",
        "begin",
        "end",
        "centering",
        "footnotesize",
        "caption",
        "toprule",
        "midrule",
        "bottomrule",
    }
    signs = {f"text{name}" for name in ("backslash", "less", "greater", "bar", "asciigrave", "endash")}
    assert commands - own <= {"alpha", "dag", "diamond", *signs}
    assert r"input\{a\}\%" in result.to_latex()


def test_the_terminal_keeps_text_as_text(result):
    assert "[red]" in str(result) and "\x1b" not in str(result)


def test_numbers_stay_whole_at_80_columns(trained, sample):
    result = tokbench.compare({"bert-base-chinese-and-more": trained("bpe"), "byte": trained("byte")}, sample)
    console = Console(file=io.StringIO(), width=80)
    console.print(*result.view())
    assert "…" not in console.file.getvalue()
    assert f"{result['byte']['tokens']:,}" in console.file.getvalue()


def test_save_goes_by_the_ending_and_spares_inputs(trained, tmp_path):
    notes = tmp_path / "notes.md"
    notes.write_text("龘 text", encoding="utf-8")
    result = tokbench.compare([trained("char")], notes)
    starts = {"a.HTML": "<!doctype", "a.json": "{", "a.csv": "\ufeffcorpus,", "a.md": "# ", "a.tex": "% "}
    for name, start in starts.items():
        assert result.save(tmp_path / name).read_text(encoding="utf-8").startswith(start)
    for path, words in ((notes, "is an input"), (tmp_path / "a.pdf", r"\.html")):
        with pytest.raises(TokbenchError, match=words):
            result.save(path)


@pytest.fixture
def models(trained, tmp_path):
    return [word for kind in ("bpe", "word") for word in ("-t", trained(kind).save(tmp_path / kind).name)]


def test_the_command_writes_every_format_and_can_be_repeated(cli, models, sample, tmp_path):
    files = [word for name in ("html", "csv", "markdown", "latex") for word in (f"--{name}", f"out/{name}")]
    done = cli("compare", sample, *models, *files, "--json", "--seed", 3, "--workers", 2)
    data = json.loads(done.out)
    assert (data["recommended"], [row["rank"] for row in data["tokenizers"]]) == ("bpe", [1, None])
    assert len(list((tmp_path / "out").iterdir())) == 4
    assert data["settings"]["command"].endswith(
        "-t bpe.model -t word.model --goal tokens --width 768 --seed 3"
    )
    assert "word is not ranked" in cli("compare", sample, *models).out


def test_hash_seeds_leave_no_trace(command, models, sample):
    outs = [command("compare", sample, *models, "--json", env={"PYTHONHASHSEED": seed}).out for seed in "12"]
    first, second = (re.sub('"encoding_speed": .*', "", out) for out in outs)
    assert '"recommended"' in first and first == second


def test_the_command_refuses_mistakes(cli, models, tmp_path):
    for name in ("text.txt", "gold.txt"):
        (tmp_path / name).write_text("some text\n", encoding="utf-8")
    start = ("compare", "text.txt", *models)
    assert cli("compare", "text.txt").failed_with("-t")
    assert cli(*start, "--html", "text.txt").failed_with("is an input")
    assert cli(*start, "--html", "bpe.model").failed_with("is an input")
    assert cli(*start, "--gold", "gold.txt", "--csv", "gold.txt").failed_with("is an input")
    assert cli(*start, "--html", "a", "--csv", "a").failed_with("one file")
    assert (tmp_path / "text.txt").read_text(encoding="utf-8") == "some text\n"
