"""The page's requests about text, chats and vocabularies. Their JSON keys are a view's keywords."""

import codecs
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import lru_cache, partial
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, validate_call

from tokbench.display import readable, visible
from tokbench.errors import TokbenchError
from tokbench.inspection import segments
from tokbench.inspection.merge_replay import Replay, cut_passage, replay_merges
from tokbench.inspection.segments import Row, Segmentation
from tokbench.report.columns import legible, quote_change
from tokbench.report.segments_html import lay_out_segments
from tokbench.report.vocabulary import format_hex
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.chat import EncodedChat, encode_chat
from tokbench.tokenizers.ids import parse_ids
from tokbench.web.store import TokenizerStore

Json = dict[str, Any]

LONGEST_TEXT = 10_000
MOST_AT_ONCE = 12
PAGE_SIZE = 50
_MOST_IDS = 4 * LONGEST_TEXT
_NEARBY_STEPS = 5
# How many characters of a longer text are drawn. All of it would take a second at each move of a slider.
_STEP_PASSAGE, _SIZE_PASSAGE = 120, 400
_SUPERWORD_NOTE = (
    "This is the tokenizer without its later merges. A superword tokenizer trained at a smaller size "
    "starts to merge across words sooner, so its cuts and its count would differ."
)

# Stepping and dragging ask for the same replay again and again.
_replay = lru_cache(maxsize=8)(replay_merges)


def _check_text(text: str) -> str:
    segments.check_length(text, LONGEST_TEXT)
    return text


LimitedText = Annotated[str, AfterValidator(_check_text)]


def segment(store: TokenizerStore, /, text: LimitedText, tokenizers: list[str]) -> Json:
    named = _look_up(store, tokenizers)
    return _render(segments.segment(text, named), list(named.values()))


def chat(
    store: TokenizerStore, /, messages: list[dict[str, str]], tokenizers: list[str], prompt: bool = False
) -> Json:
    """Each tokenizer's tokens for a chat, and which of them a model learns."""
    _check_text("".join(message.get("content", "") for message in messages))
    rows: list[Json] = []
    for name, tokenizer in _look_up(store, tokenizers).items():
        try:
            encoded = encode_chat(tokenizer, messages, add_generation_prompt=prompt)
        except TokbenchError as error:  # One template may refuse a chat that others take.
            rows.append({"name": name, "error": visible(str(error))})
        else:
            pieces = list(_list_pieces(tokenizer, encoded))
            rows.append({"name": name, "ids": encoded.ids, "mask": encoded.mask, "pieces": pieces})
    return {"rows": rows}


def decode(store: TokenizerStore, /, tokenizer: str, ids: str) -> Json:
    parsed = parse_ids(ids)
    if len(parsed) > _MOST_IDS:
        raise TokbenchError(
            f"That is {len(parsed):,} ids, and the page takes {_MOST_IDS:,}. Use `tokbench decode`."
        )
    return {"text": store[tokenizer].tokenizer.decode(parsed)}


def merges(store: TokenizerStore, /, tokenizer: str, text: LimitedText, step: int = 1) -> Json:
    """The cuts before and after one step, and the steps around it."""
    replay = _replay(store[tokenizer].tokenizer, text)
    count, names = len(replay.steps), replay.tokenizer.tokens
    at = min(max(step, 0), count)
    first = max(min(at - 1 - _NEARBY_STEPS // 2, count - _NEARBY_STEPS), 0)
    nearby = [
        {
            "number": number,
            "parts": [legible(names[part]) for part in merge.parts],
            "piece": legible(names[merge.id]),
            "id": merge.id,
            "vocab_size": merge.vocab_size,
            "places": len(merge.places),
        }
        for number, merge in enumerate(replay.steps[first : first + _NEARBY_STEPS], first + 1)
    ]
    (passage,) = cut_passage([replay], _STEP_PASSAGE, replay.steps[at - 1].places[0] if at else (0, 0))
    stages = {"before": (passage, at - 1), "after": (passage, at)} if at else {"start": (passage, 0)}
    progress = {"step": at, "steps": count, "nearby": nearby, "count": replay.count_after(at)}
    return progress | {"is_whole": passage.text == replay.text} | _render_stages(stages)


def resize(store: TokenizerStore, /, tokenizer: str, text: LimitedText, size: int | None = None) -> Json:
    """The cuts with a smaller vocabulary, over those with the whole one."""
    whole = _replay(store[tokenizer].tokenizer, text)
    least, most = whole.smallest_size, whole.vocab_size
    size = least + (most - least) // 8 if size is None else min(max(size, least), most)
    small = replay_merges(store[tokenizer].tokenizer, text, size)
    counts = [replay.count_after(len(replay.steps)) for replay in (small, whole)]
    passages = cut_passage([small, whole], _SIZE_PASSAGE)
    names = f"size {size:,}", f"all {most:,}"
    stages = {name: (passage, len(passage.steps)) for name, passage in zip(names, passages, strict=True)}
    note = _SUPERWORD_NOTE if whole.tokenizer.kind == "superword" else ""
    sizes = {"size": size, "least": least, "most": most, "counts": counts, "note": note}
    return sizes | {"is_whole": passages[0].text == whole.text} | _render_stages(stages)


def vocabulary(
    store: TokenizerStore,
    /,
    tokenizer: str,
    query: str = "",
    script: str = "",
    order: str = "id",
    page: int = 0,
) -> Json:
    """A page past the end gives the last one."""
    stored, page = store[tokenizer], max(page, 0)
    search = partial(stored.vocabulary.search, query, script=script, order=order, limit=PAGE_SIZE)
    found = search(offset=page * PAGE_SIZE)
    if page > (last_page := max(found.count - 1, 0) // PAGE_SIZE):
        page, found = last_page, search(offset=last_page * PAGE_SIZE)
    entries = [
        asdict(each) | {"piece": legible(each.piece), "hex": format_hex(each)} for each in found.entries
    ]
    paging = {"page": page, "last_page": last_page, "offset": page * PAGE_SIZE, "count": found.count}
    return paging | {"entries": entries, "statistics": asdict(stored.statistics)}


_validated = validate_call(config=ConfigDict(strict=True, arbitrary_types_allowed=True))
VIEWS = {view.__name__: _validated(view) for view in (segment, chat, decode, merges, resize, vocabulary)}


def _look_up(store: TokenizerStore, names: list[str]) -> dict[str, Tokenizer]:
    if len(names) > MOST_AT_ONCE:
        raise TokbenchError(f"At most {MOST_AT_ONCE} tokenizers can be shown at once. Turn some off.")
    return {name: store[name].tokenizer for name in names}


def _list_pieces(tokenizer: Tokenizer, chat: EncodedChat) -> Iterator[Json]:
    """The tokens, with those that share a character together, so that it can be read."""
    special, table = set(tokenizer.special_tokens.values()), tokenizer.token_bytes
    ids: list[int] = []
    for count, (id, learnt) in enumerate(zip(chat.ids, chat.mask, strict=True), 1):
        ids.append(id)
        data = b"".join(table[each] for each in ids)
        if codecs.utf_8_decode(data, "ignore", False)[1] == len(data) or count == len(chat.ids):
            text = legible(readable(data) or tokenizer.tokens[id])
            yield {"text": text, "ids": ids, "learnt": bool(learnt), "special": id in special}
            ids = []


def _render_stages(stages: dict[str, tuple[Replay, int]]) -> Json:
    rows = [
        Row.of(name, replay.tokenizer, *replay.aligned(steps)) for name, (replay, steps) in stages.items()
    ]
    replay, _ = next(iter(stages.values()))
    return _render(Segmentation(replay.text, rows), [replay.tokenizer] * len(rows))


def _render(segmentation: Segmentation, tokenizers: list[Tokenizer]) -> Json:
    """The report's HTML, and beside it what the page needs to describe the token under the pointer."""
    view = lay_out_segments(segmentation)
    rows = [
        {
            "name": row.name,
            "ids": row.ids,
            "starts": row.starts,
            "ends": row.ends,
            "tokens": {id: (tokenizer.tokens[id], tokenizer.token_bytes[id].hex(" ")) for id in set(row.ids)},
            "round_trip": row.round_trip,
            "decoded": None if row.round_trip else quote_change(segmentation.text, row, lead=4),
        }
        for row, tokenizer in zip(segmentation.rows, tokenizers, strict=True)
    ]
    frame = replace(view, columns=[]).__html__()
    return {"frame": frame, "columns": view.columns, "edges": view.edges, "rows": rows}
