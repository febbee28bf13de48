import os
import zipfile
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

TRAINING = 120_000


@pytest.fixture
def book(sample, tmp_path):
    """`book(name)` writes another part of the sample each time."""
    lines = iter(sample.read_text("utf-8").splitlines(keepends=True))

    def write(name, count=40):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(next(lines) for _ in range(count)), "utf-8")
        return path

    return write


def train(page, file=None):
    if file:
        page.locator("#file").set_input_files(file)
    page.get_by_role("button", name="Train and compare").click()


def drop(page, *paths):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for type in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": type, "x": 300, "y": 10, "data": data})


def expect_result(page, name):
    expect(page.locator("#result-title")).to_have_text(f"Result for {name}", timeout=TRAINING)
    expect(page.frame_locator("#report iframe").locator("h1")).to_have_text(name)


def test_from_an_empty_folder_to_trained_tokenizers_and_a_restart(page, serving, book, tmp_path):
    with serving(tmp_path) as playground:
        page.goto(playground.link())
        expect(page.locator("#totals li")).to_have_count(3)
        page.locator("#samples").get_by_role("link").click()
        for box in page.locator("#kinds input").all():
            box.set_checked(box.get_attribute("value") in ("unigram", "sp-bpe"))
        page.get_by_role("spinbutton").fill("1234")
        train(page, book("book.txt"))
        page.get_by_role("button", name="Cancel").wait_for()

        page.get_by_role("link", name="Segment").click()
        page.reload()
        expect(page.locator("#choices")).to_contain_text("new/unigram", timeout=TRAINING)
        page.get_by_role("navigation").get_by_role("link", name="Train and compare").click()
        expect_result(page, "book.txt")
        report = page.frame_locator("#report iframe")
        expect(report.locator("body")).to_contain_text("1,234")
        expect(report.locator("#frontier")).to_contain_text("unigram")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download report").click()
        assert "book.txt" in download.value.path().read_text("utf-8")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download tokenizers").click()
        files = zipfile.ZipFile(download.value.path()).namelist()
        assert {"unigram.model", "sp-bpe.model", "sp-bpe.vocab"} <= set(files)
        page.get_by_role("button", name="Try them").click()
        expect(page.locator("#totals .name")).to_have_text(["new/sp-bpe", "new/unigram"])
        page.go_back()

    expect(page.locator("#offline")).to_contain_text("doesn't answer")
    with serving(tmp_path, "--port", str(urlsplit(playground.address).port)):
        expect(page.locator("#result")).to_be_hidden()
        expect(page.locator("#offline")).to_be_hidden()
        page.go_forward()
        expect(page.locator("#choices-note")).to_have_text("No longer on offer: new/sp-bpe, new/unigram.")


def test_every_dropped_file_is_trained_on_as_it_is_now_and_back_leaves_the_view(page, playground, book):
    page.goto(playground.link(kind="char"))
    expect(page.locator("#totals li").first).to_be_visible()
    first, inner = book("a.txt"), book("folder/b.txt")
    (inner.parent / "c.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(500))
    drop(page, first, inner.parent)
    expect(page.locator("#file-name")).to_have_text("a.txt and 2 more files")
    for path, character in ((first, "龘"), (inner, "靐")):
        path.write_text("".join(f"{character}{line}\n" for line in path.read_text("utf-8").split()), "utf-8")
        os.utime(path, (0, 1e9))
    train(page)
    expect_result(page, "a.txt and 2 more files")
    expect(page.locator("#notes")).to_contain_text("Skipped folder/c.png")
    assert playground.ask("segment", text="龘靐", tokenizers=["new/char"]).json()["rows"][0]["round_trip"]

    train(page, book("second.txt"))
    expect_result(page, "second.txt")
    page.go_back()
    expect(page.locator("#segment")).to_be_visible()


def test_a_running_job_outlives_a_lost_poll_a_reload_and_a_change_of_tab(page, playground, sample):
    other = page.context.new_page()
    for tab in (other, page):
        tab.goto(playground.link(view="train", kind="char"))
        expect(tab.locator("#kinds :checked")).to_have_count(1)
    if not playground.status()["finished"]:  # An earlier result must not draw the page away from Cancel.
        train(page, sample)
        expect_result(page, "sample.txt")
    with page.expect_response("**/api/training"):
        train(page, sample)
    (trainer,) = playground.trainers()
    trainer.suspend()
    page.reload()
    expect(page.get_by_role("button", name="Cancel")).to_be_in_viewport()

    page.route("**/api/status", lambda route: route.abort())
    expect(page.locator("#offline")).to_be_visible()
    page.unroute("**/api/status")
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()

    expect(other.get_by_role("button", name="Train and compare")).to_be_disabled()
    other.get_by_role("button", name="Cancel").click()
    expect(page.locator("#job-status")).to_have_text("Cancelled training on sample.txt")


def test_a_failure_names_its_real_cause_and_the_box_that_mends_it(page, playground, tmp_path):
    page.goto(playground.link(view="train", kind="char"))
    table = tmp_path / "table.csv"
    table.write_text("title,body\na,b\n", "utf-8")
    page.get_by_label("Field or column").fill("absent")
    train(page, table)
    expect(page.locator("#job-error")).to_contain_text("table.csv")
    expect(page.locator("#job-error")).to_contain_text("Pick one with “Field or column”")

    table.write_bytes("absent\n宝玉\n".encode("gb18030"))
    os.utime(table, (0, 1e9))
    train(page)
    expect(page.locator("#train-error")).to_contain_text("table.csv has changed")
    page.get_by_label("Encoding").fill("utf-8")
    train(page, table)
    expect(page.locator("#job-error")).to_contain_text("name it with “Encoding”")

    page.reload()
    expect(page.get_by_label("Encoding")).to_have_value("utf-8")
    train(page)
    expect(page.locator("#train-error")).to_have_text("Choose a file first.")


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_a_trial_decides_the_ranks(page, playground, book):
    page.goto(playground.link(view="train", kind="byte"))
    page.get_by_label("Rank by a trial").check()
    train(page, book("trial.txt"))
    expect_result(page, "trial.txt")
    expect(page.frame_locator("#report iframe").locator("#recommendation")).to_contain_text(
        "Trial bits per byte"
    )
