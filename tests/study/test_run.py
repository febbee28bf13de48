import json
import os
import shutil

import pytest
from novel_site import chapters, closed_port, novel_site

import tokbench
from tokbench.study.plan import DEFAULT_KINDS

QUICK = ("--kind", "char,sp-bpe")


def report_in(folder):
    return json.loads((folder / "report.json").read_bytes())


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_with_no_source_it_runs_on_the_bundled_sample(cli, tmp_path):
    outcome = cli("run")
    assert "bundled sample (model-written)" in outcome.out
    assert outcome.out.count("decodes to 红楼梦是中国古典文学的瑰宝。") == 6
    assert {path.name for path in (tmp_path / "models").iterdir()} == {
        kind + ending for kind in DEFAULT_KINDS for ending in (".model", ".vocab", ".meta.json")
    }
    report = report_in(tmp_path)
    assert report["recommended"] in (tmp_path / "report.html").read_text("utf-8")
    assert not any(row["training_overlap"] for row in report["tokenizers"])

    # The held-out text is kept, so that anyone can check a figure or score another tokenizer.
    again = json.loads(cli("compare", "data/sample.test.txt", "-t", "models/bpe", "--json").out)
    assert again["tokenizers"][0]["tokens"] == next(
        r["tokens"] for r in report["tokenizers"] if r["name"] == "bpe"
    )


def test_run_recommends_for_the_model_and_names_the_cheapest(novel, tmp_path):
    def report(**options):
        return tokbench.run(novel, tmp_path, kinds=["superword", "hf-bpe"], **options).comparison.data

    default = report()
    assert (default["goal"], default["recommended"], default["cheapest"]) == ("bits", "hf-bpe", "superword")
    assert "The cheapest to run is superword" in default["recommendation"]
    assert report(goal="tokens")["recommended"] == "superword"


def test_the_sample_is_long_and_labelled(sample):
    text = sample.read_text("utf-8")
    assert len(text) > 20_000
    assert "model-written" in text[:400].lower()


def test_the_novel_from_a_site_to_a_report(cli, novel, tmp_path):
    with novel_site() as site:
        outcome = cli("run", "hongloumeng", "--url", site.url, "-o", "out")
    assert outcome.code == 0, outcome.err
    assert "120 chapters" in outcome.out
    for stage in ("raw", "clean"):
        assert "第一二零回" in (tmp_path / "out" / "data" / f"hongloumeng.{stage}.txt").read_text("utf-8")
    rows = {row["name"]: row for row in report_in(tmp_path / "out")["tokenizers"]}
    for kind in ("sp-bpe", "sp-unigram", "hf-bpe", "bpe", "superword"):
        assert (rows[kind]["round_trip_rate"], rows[kind]["vocab_size"]) == (1, 8000)
    assert rows["char"]["rank"] is None
    assert rows["superword"]["tokens"] <= 0.9 * rows["hf-bpe"]["tokens"]


def test_part_of_a_book_does_not_pass_for_the_whole(cli, tmp_path):
    with novel_site(chapters(12)) as site:
        assert cli("run", "hongloumeng", "--url", site.url, *QUICK).code == 0
    assert "not the whole book" in report_in(tmp_path)["title"]


def test_a_failed_run_leaves_the_last_one_whole(cli, tmp_path):
    assert cli("run", *QUICK).code == 0
    before = files_in(tmp_path)
    with closed_port() as url:
        assert cli("run", "hongloumeng", "--url", url).failed_with("tokbench run FILE")
    assert cli("run", "--kind", "bpe", "--vocab-size", 100).failed_with("bpe", "least size", "No kind")
    assert cli("run", "absent.txt").failed_with("absent.txt")
    assert cli("run", "--set", "splitt=gpt2").failed_with('"split"')
    assert cli("run", "--goal", "speed").failed_with("tokens, bits")
    assert cli("run", "--url", "http://127.0.0.1/").failed_with("go with a site")
    assert files_in(tmp_path) == before


def test_a_kind_that_cannot_reach_the_size_is_left_out(cli, tmp_path):
    outcome = cli("run", "--kind", "bpe,char", "--vocab-size", 100)
    assert outcome.code == 0
    assert "Left out bpe" in outcome.err and "least size" in outcome.err
    assert [row["name"] for row in report_in(tmp_path)["tokenizers"]] == ["char"]


@pytest.mark.parametrize("name", ["my book.txt", "rows.jsonl"])
def test_a_users_file_is_cleaned_only_on_request(cli, sample, tmp_path, name):
    lines = ["※ ※ ※", *filter(None, sample.read_text("utf-8").split("\n"))]
    rows = [json.dumps({"body": line}) if name.endswith("jsonl") else line for line in lines]
    (tmp_path / name).write_bytes("\r\n".join(rows).encode("gb18030"))
    for flags, kept in (((), True), (("--clean",), False)):
        assert cli("run", name, "--kind", "char", "--field", "body", *flags).code == 0
        assert ("※" in tokbench.load(tmp_path / "models" / "char").tokens) == kept
        assert any(".clean." in path.name for path in (tmp_path / "data").iterdir()) != kept


def test_a_run_does_not_read_its_own_outputs(cli, sample, tmp_path):
    (tmp_path / "book.txt").write_bytes(sample.read_bytes())
    first, second = (json.loads(cli("run", ".", "--kind", "char", "--clean", "--json").out) for _ in range(2))
    assert first["corpus"] == second["corpus"]


def test_options_and_ready_made_tokenizers(trained, sample, tmp_path):
    done = tokbench.run(
        sample,
        tmp_path,
        kinds=["bpe", "hf-bpe"],
        options={"split": "gpt2", "hf-bpe.normalizer": "nfkc"},
        tokenizers=[trained("bpe")],
    )
    assert done.tokenizers["bpe"].meta.options["split"] == "gpt2"
    assert done.comparison["hf-bpe"]["rank"] is None
    assert done.comparison["bpe (given)"]["training_overlap"] > 0.9


def test_lines_that_end_alike_are_still_held_out(cli, tmp_path):
    lines = [f"{number} GET /index.html, answered in good time and with no error\n" for number in range(500)]
    (tmp_path / "server.log").write_bytes("".join(lines).encode())
    result = cli("run", "server.log", "--kind", "char")
    assert result.code == 0
    assert "flatters" not in result.out


def test_repeated_lines_are_not_called_documents(cli, tmp_path):
    lines = [f"Line {n} is long enough not to pass for an idiom of the language.\n" for n in range(100)]
    (tmp_path / "book.txt").write_text("".join(lines + lines[:3]), "utf-8")
    assert "3 repeated lines or records left out" in cli("run", "book.txt", "--kind", "char").err


def test_kinds_trained_side_by_side_are_those_trained_in_turn(sample, tmp_path):
    def models(workers):
        with tokbench.using(workers):
            run = tokbench.run(sample, tmp_path / str(workers), kinds=["sp-bpe", "char", "hf-bpe"])
        return [(name, tokenizer.model_bytes()) for name, tokenizer in run.tokenizers.items()]

    together = models(3)
    assert [name for name, _ in together] == ["sp-bpe", "char", "hf-bpe"]
    assert together == models(1)


def test_a_note_that_holds_for_several_kinds_is_given_once(cli, sample, tmp_path):
    (tmp_path / "small.txt").write_text("".join(f"line {n} of a short text\n" for n in range(60)), "utf-8")
    outcome = cli("run", f"{sample}@1", "small.txt@1", "--kind", "bpe,superword", "--vocab-size", "600")
    assert outcome.err.count("small.txt is counted") == 1


def test_a_tokenizer_is_not_taken_for_a_corpus(cli, sample, trained, tmp_path):
    first, second = (trained(kind).save(tmp_path / kind) for kind in ("bpe", "hf-bpe"))
    assert cli("compare", sample, "-t", first, second).failed_with("its own -t")


def test_an_edit_of_the_cleaned_text_survives_in_a_copy_of_the_folder(cli, sample, tmp_path):
    def copy(name):
        shutil.copytree(tmp_path / "first", tmp_path / name, copy_function=shutil.copyfile)
        os.utime(tmp_path / name / "report.json")
        return cli("run", sample, "--clean", "--kind", "byte", "-o", name)

    assert cli("run", sample, "--clean", "--kind", "byte", "-o", "first").code == 0
    assert copy("untouched").code == 0
    (cleaned,) = (tmp_path / "first" / "data").glob("*.clean.txt")
    cleaned.write_bytes(edited := cleaned.read_bytes() + b"My own line.\n")
    assert copy("edited").failed_with("never overwritten")
    assert (tmp_path / "edited" / "data" / cleaned.name).read_bytes() == edited
