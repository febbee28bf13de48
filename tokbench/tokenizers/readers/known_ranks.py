"""Well-known rank files, with the split and the special tokens that their makers keep in code."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tokbench.engine import patterns
from tokbench.tokenizers.config import END_OF_TEXT


@dataclass(frozen=True)
class KnownRanks:
    pattern: str
    special_tokens: dict[str, int]
    # Whether text is put into NFC first.
    composes: bool = False


def recognise(lines: Iterable[Sequence[bytes]]) -> KnownRanks | None:
    """`lines` are a rank file's, each cut into its token and its rank, so line ends don't matter."""
    return _BY_SHA256.get(hashlib.sha256(b"\n".join(map(b" ".join, lines)) + b"\n").hexdigest())


def _number_markers(first_id: int, *names: str) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first_id)}


def _name_reserved(start: int, stop: int, purpose: str = "") -> list[str]:
    return [f"{purpose}reserved_special_token_{number}" for number in range(start, stop)]


# As in Meta's llama-models 0.3.0.
_LLAMA3 = _number_markers(
    128_000,
    *("begin_of_text", "end_of_text", *_name_reserved(0, 2), "finetune_right_pad_id", "step_id"),
    *("start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image", *_name_reserved(2, 246)),
)
_LLAMA4 = _number_markers(
    200_000,
    *("begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"),
    *("header_start", "header_end", "eom", "eot", "step", *_name_reserved(0, 6, "text_post_train_")),
    *("python_start", "python_end", "finetune_right_pad", *_name_reserved(8, 69, "text_post_train_")),
    *("image_start", "image_end", *_name_reserved(0, 2, "vision_"), "tile_x_separator", "tile_y_separator"),
    *(*_name_reserved(2, 6, "vision_"), "image", *_name_reserved(6, 7, "vision_")),
    *("patch", *_name_reserved(7, 1048, "vision_")),
    *(*_name_reserved(0, 8, "reasoning_"), "reasoning_thinking_start", "reasoning_thinking_end"),
    *_name_reserved(0, 904),
)
# As in Alibaba's dashscope 1.20.14.
_QWEN = _number_markers(
    151_643, "endoftext", "im_start", "im_end", *(f"extra_{number}" for number in range(205))
)
_CL100K = _number_markers(100_257, "endoftext", "fim_prefix", "fim_middle", "fim_suffix")

_GPT2 = KnownRanks(patterns.TIKTOKEN_GPT2, {END_OF_TEXT: 50_256})
_BY_SHA256 = {
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": KnownRanks(patterns.CL100K, _LLAMA3),
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": KnownRanks(patterns.O200K, _LLAMA4),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": KnownRanks(
        patterns.QWEN, _QWEN, composes=True
    ),
    # tiktoken's own: r50k_base, p50k_base, cl100k_base and o200k_base.
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _GPT2,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _GPT2,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": KnownRanks(
        patterns.TIKTOKEN_CL100K, _CL100K | _number_markers(100_276, "endofprompt")
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": KnownRanks(
        patterns.O200K, {END_OF_TEXT: 199_999} | _number_markers(200_018, "endofprompt")
    ),
}
