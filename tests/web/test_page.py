import re

import pytest
from playwright.sync_api import expect


def visit(page, playground, /, **state):
    page.goto(playground.link(**state))


def row(page, number, box="cuts"):
    """One tokenizer's slots, one for each column."""
    return page.locator(f"#{box} .cuts-text > div > span:nth-child({number})")


def test_typing_shows_aligned_cuts_counts_and_losses(page, playground):
    visit(page, playground, t=["char", "sp-bpe"])
    page.get_by_label("Text", exact=True).fill("宝玉。龘")
    expect(row(page, 1)).to_have_text(["宝", "玉", "。", "龘unknown"])
    expect(row(page, 2)).to_have_text(["宝", "玉", "。", "龘E9|BE|98"])
    expect(page.locator("#cuts .cuts-text > div")).to_have_class(["disputed", "disputed", "", "disputed"])
    expect(page.locator("#totals li")).to_contain_text(["4 tokens✗ text changed", "5 tokens✓ round trip"])
    upper, lower = (row(page, number).last.bounding_box() for number in (1, 2))
    assert upper["x"] == lower["x"] and upper["y"] < lower["y"]

    page.get_by_label("Text", exact=True).fill("宝玉的。龘")
    expect(row(page, 1)).to_have_text(["宝", "玉", "的", "。", "龘unknown"])


def test_edits_leave_exactly_the_columns_of_the_new_text(page, playground):
    visit(page, playground, t="char")
    for text in ("宝玉", "宝玉\n的", "的宝玉\n的", "的宝的", "的的", "的的的\n", "的", "", "玉"):
        page.get_by_label("Text", exact=True).fill(text)
        expect(row(page, 1)).to_have_text(list(text.replace("\n", "↵")))
        expect(page.locator("#cuts hr")).to_have_count(text.count("\n"))


def test_an_input_method_is_heard_only_when_it_commits(page, playground):
    visit(page, playground, text="宝", t="char")
    expect(row(page, 1)).to_have_text(["宝"])
    asked, session = [], page.context.new_cdp_session(page)
    page.on("request", lambda sent: sent.method == "POST" and asked.append(sent.post_data_json["text"]))
    page.get_by_label("Text", exact=True).press("End")
    for syllable in ("y", "yu"):
        session.send("Input.imeSetComposition", {"text": syllable, "selectionStart": 1, "selectionEnd": 1})
    session.send("Input.insertText", {"text": "玉"})
    expect(row(page, 1)).to_have_text(["宝", "玉"])
    assert asked == ["宝玉"]


def test_pointer_and_keyboard_describe_a_token_and_light_its_span(page, playground, trained):
    visit(page, playground, text="宝玉。", t=["char", "sp-bpe"])
    row(page, 2).first.hover()
    expect(page.locator("#tip")).to_contain_text(
        f"id {trained('sp-bpe').token_to_id('宝玉')}E5 AE 9D E7 8E 89"
    )
    expect(page.locator(".lit")).to_have_text(["宝", "玉"])

    page.mouse.move(0, 0)
    page.get_by_label("Copy ids of sp-bpe").focus()
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#tip")).to_contain_text(f"sp-bpe。id {trained('sp-bpe').token_to_id('。')}")
    expect(page.locator(".lit")).to_have_text(["。"])


def test_a_slow_reply_never_overwrites_a_newer_one(page, playground):
    held = []
    page.route(
        "**/api/segment",
        lambda route: held.append(route) if "慢" in route.request.post_data else route.continue_(),
    )
    visit(page, playground, text="慢", t="hf-bpe")
    expect(page.get_by_label("Text", exact=True)).to_have_value("慢")
    page.get_by_label("Text", exact=True).fill("的")
    expect(row(page, 1)).to_have_text(["的"])
    with page.expect_request_finished(lambda sent: sent == held[0].request):
        held[0].continue_()
    page.evaluate("fetch('api/status').then((reply) => reply.json())")  # Time for the page to read it.
    assert row(page, 1).all_text_contents() == ["的"]


def test_ids_decode_and_the_address_keeps_the_state(page, playground, trained):
    visit(page, playground)
    page.get_by_role("button", name="Code").click()
    page.get_by_role("checkbox", name="char", exact=True).uncheck()
    page.get_by_label("Tokenizer that decodes").select_option("sp-bpe")
    page.get_by_label("Decode ids").fill("9999999")
    expect(page.locator("#decode-error")).to_contain_text("out of range")
    page.get_by_label("Decode ids").fill(str(trained("sp-bpe").encode("林黛玉")))
    expect(page.locator("#decoded")).to_have_text("林黛玉")

    page.get_by_role("link", name="Vocabulary").click()
    page.go_back()
    page.reload()
    expect(page.get_by_label("Text", exact=True)).to_have_value(re.compile("^def greet"))
    expect(page.locator("#totals .name")).to_have_text(["<i>word", "hf-bpe", "sp-bpe"])
    page.get_by_role("button", name="Use as text").click()
    expect(page.get_by_label("Text", exact=True)).to_have_value("林黛玉")


def test_text_stays_text_and_limits_are_told(page, playground):
    visit(page, playground, text="<img/src=x/onerror=alert(1)>", t="<i>word")
    expect(page.locator("#cuts")).to_contain_text("<img/src=x/o")
    row(page, 1).first.hover()
    expect(page.locator("#tip strong")).to_have_text("<i>word")
    assert page.locator("img, i").count() == 0
    expect(page.locator("#problems")).to_contain_text("broken.model is damaged")
    page.get_by_label("Text", exact=True).fill("字" * 10_001)
    expect(page.locator("#segment-error")).to_contain_text("at most 10,000")
    expect(row(page, 1)).to_have_count(0)


def test_merges_step_and_resize(page, playground, trained):
    visit(page, playground, view="merges", text="宝玉。黛玉", bpe="sp-bpe")
    expect(page.locator("#step-status")).to_have_text("Step 1 of 2: 4 tokens")
    page.get_by_label("Next merge").click()
    expect(page.locator("#step-status")).to_have_text("Step 2 of 2: 3 tokens")
    last = max(("宝玉", "黛玉"), key=trained("sp-bpe").token_to_id)
    expect(page.locator("#steps [aria-current]")).to_contain_text(" + ".join(last))
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#step-status")).to_have_text("Step 0 of 2: 5 tokens")
    expect(page.locator("#step-status")).to_have_text("Step 1 of 2: 4 tokens")

    slider = page.get_by_role("slider", name="Vocabulary size")
    slider.press("Home")
    expect(page.locator("#size-status")).to_contain_text("5 tokens at size")
    slider.press("End")
    expect(page.locator("#size-status")).to_contain_text("3 tokens at size 3,000")
    expect(page.locator("#size-cuts .disputed")).to_have_count(0)


def test_vocabulary_search_filter_and_pages(page, playground, trained):
    visit(page, playground, view="vocabulary", of="sp-bpe")
    expect(page.locator("#found")).to_have_text("1–50 of 3,000 tokens")
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#entries td").first).to_have_text("50")
    page.get_by_label("Search").fill("宝玉")
    expect(page.locator("#entries tr").first).to_have_text(
        f"{trained('sp-bpe').token_to_id('宝玉')}宝玉HanE5 AE 9D E7 8E 89"
    )
    page.get_by_label("Script").select_option("Special")
    expect(page.locator("#found")).to_have_text("No token matches")
    page.get_by_label("Search").fill("")
    expect(page.locator("#entries b")).to_have_text(["<pad>", "<unk>", "<s>", "</s>"])


def test_a_token_is_found_by_its_id_and_by_each_spelling_of_its_space(page, playground, trained):
    visit(page, playground, view="vocabulary", of="sp-bpe", order="shortest")
    id = trained("sp-bpe").token_to_id("▁the")
    for query in (f"{id}", f" {id} ", "␣the", "Ġthe"):
        page.get_by_label("Search").fill("no such token")
        expect(page.locator("#found")).to_have_text("No token matches")
        page.get_by_label("Search").fill(query)
        expect(page.locator("#entries td").first).to_have_text(str(id))


def test_long_names_that_differ_in_the_middle_can_be_told_apart(page, playground, trained):
    names = [f"hongloumeng-{kind}-8000-clean" for kind in ("one", "two")]
    saved = [trained("byte").save(playground.folder / "models" / name) for name in names]
    try:
        visit(page, playground, t=names)
        expect(page.locator("#cuts text")).to_have_text(["…one…", "…two…"])
    finally:
        for path in saved:
            path.unlink()


def test_changed_text_has_a_marked_token(page, playground):
    visit(page, playground, text="宝玉  ", t="<i>word")
    expect(page.locator("#totals .changed")).to_be_visible()
    expect(page.locator("#cuts .dropped")).to_have_text("␣␣dropped")


def test_a_double_click_on_next_stops_at_the_last_page(page, playground):
    visit(page, playground, view="vocabulary", of="sp-bpe", page=58)
    expect(page.locator("#found")).to_have_text("2,901–2,950 of 3,000 tokens")
    page.locator("#next-page").evaluate("(button) => [button.click(), button.click()]")
    expect(page.locator("#found")).to_have_text("2,951–3,000 of 3,000 tokens")
    expect(page).to_have_url(re.compile("page=59$"))


def test_the_size_slider_of_a_superword_tokenizer_has_a_note(page, playground):
    visit(page, playground, view="merges", bpe="superword")
    expect(page.locator("#size-note")).to_contain_text("trained at a smaller size")
    page.locator("#bpe").select_option("sp-bpe")
    expect(page.locator("#most")).to_have_text("3,000")
    expect(page.locator("#size-note")).to_be_hidden()


def test_a_tokenizer_that_has_gone_is_named_and_not_replaced(page, playground):
    visit(page, playground, t=["char", "old"], decoder="old", ids="500", bpe="old", of="old")
    expect(page.locator("#totals .name")).to_have_text(["char"])
    expect(page.get_by_text("No longer on offer: old.")).to_have_count(2)
    expect(page.locator("#decoded")).to_be_empty()
    for view, control in (("Merges", "bpe"), ("Vocabulary", "owner")):
        page.get_by_role("link", name=view).click()
        expect(page.locator(f"#{control}-note")).to_have_text("No longer on offer: old.")
        expect(page.locator(f"#{view.lower()}-reply")).to_be_hidden()
    page.locator("#owner").select_option("<i>word")
    expect(page.locator("#entries td").first).to_have_text("0")
    expect(page.locator("#owner-note")).to_be_hidden()


def test_a_bookmark_keeps_the_default_tokenizers(page, playground, trained):
    visit(page, playground)
    defaults = ["<i>word", "char", "hf-bpe", "sp-bpe"]
    expect(page.locator("#totals .name")).to_have_text(defaults)
    saved = trained("byte").save(playground.folder / "models" / "byte")
    try:
        page.reload()
        expect(page.get_by_role("checkbox", name="byte")).not_to_be_checked()
        expect(page.locator("#totals .name")).to_have_text(defaults)
    finally:
        saved.unlink()


def test_back_restores_the_text_that_an_example_replaced(page, playground):
    visit(page, playground, t="char")
    page.get_by_label("Text", exact=True).fill("我的字")
    page.get_by_role("button", name="English").click()
    page.go_back()
    expect(page.get_by_label("Text", exact=True)).to_have_value("我的字")


def test_old_cuts_fade_while_a_reply_is_awaited(page, playground):
    visit(page, playground, text="的", t="char")
    expect(row(page, 1)).to_have_text(["的"])
    held = []
    page.route("**/api/segment", lambda route: held.append(route))
    page.get_by_label("Text", exact=True).fill("玉")
    expect(page.locator("#totals")).to_have_css("opacity", "0.4")
    held[0].continue_()
    expect(row(page, 1)).to_have_text(["玉"])
    expect(page.locator("#totals")).to_have_css("opacity", "1")


def test_copied_is_said_for_a_moment(page, playground, trained):
    visit(page, playground, text="的", t="char")
    button = page.get_by_label("Copy ids of char")
    button.click()
    expect(button).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == str(trained("char").token_to_id("的"))
    expect(button).to_have_text("Copy ids")


def test_a_long_text_keeps_its_names_and_its_key_near(page, playground, sample):
    visit(page, playground, text=sample.read_text("utf-8")[:2000], t=["char", "hf-bpe"])
    expect(row(page, 1).first).to_be_visible()
    assert page.locator("#ids").bounding_box()["y"] < 2 * page.viewport_size["height"]
    # Chromium lays a page out under CSS zoom as it does on a scaled screen. Emulated scaling only paints.
    page.evaluate("document.documentElement.style.zoom = 1.25")
    pitch = 1.25 * int(page.locator("#cuts pattern").get_attribute("height"))
    distance = row(page, 1).last.bounding_box()["y"] - row(page, 1).first.bounding_box()["y"]
    lines = page.locator("#cuts .cuts-text").evaluate(
        "(text) => new Set([...text.querySelectorAll('div')].map((column) => column.offsetTop)).size"
    )
    assert lines > 50 and distance == pytest.approx((lines - 1) * pitch, abs=2)


def test_a_chat_is_shown_with_its_mask_and_kept_in_the_address(page, playground):
    visit(page, playground, view="chat")
    learnt = page.locator("#chats .learnt")
    page.get_by_label("Text of message 3").fill("龘")
    expect(learnt).to_have_text(["龘3", "<|im_end|>"])
    page.get_by_role("button", name="Add a message").click()
    page.keyboard.insert_text("<i>")
    page.get_by_label("Add the generation prompt").check()
    page.get_by_label("Remove message 1").click()
    page.reload()
    expect(page.locator("#chats .pieces")).to_have_text(
        re.compile(r"^<\|im_start\|>user↵.*user↵<i><\|im_end\|>↵<\|im_start\|>assistant↵$")
    )
    expect(page.locator("#chats .count")).to_contain_text("4 learnt")


@pytest.mark.parametrize(
    ("view", "content"),
    [
        ("segment", "#cuts span"),
        ("chat", "#chats .learnt"),
        ("merges", "#size-cuts span"),
        ("vocabulary", "#entries td"),
        ("train", "#kinds b"),
    ],
)
def test_each_view_fits_a_phone(page, playground, view, content):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, playground, view=view, of="hf-bpe", order="longest")
    expect(page.locator(content).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
