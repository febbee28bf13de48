"""A rank file, with the split pattern and the special tokens beside it."""

import base64
import json
from collections.abc import Sequence
from functools import partial

from tokbench.conversion.exporting.target import Opened, Target, place_files
from tokbench.display import excerpt
from tokbench.engine import patterns
from tokbench.tokenizers import Tokenizer
from tokbench.tokenizers.alphabet import BYTE_ALPHABET
from tokbench.tokenizers.byte_level import ByteLevelBPE, find_plain_split
from tokbench.tokenizers.model import BPE, Inexact
from tokbench.tokenizers.ranks import to_tiktoken_pattern, write_ranks
from tokbench.tokenizers.steps import NFC

_NOT_PLAIN = (
    "tiktoken runs only plain byte-level BPE: all 256 bytes, one split pattern, no normaliser, "
    "and no added tokens but special ones"
)
_OTHER_ORDER = "tiktoken merges in the order of ids, and this tokenizer's merges are in another order"
_MERGES_SAMPLED = 1000


def _check(tokenizer: Tokenizer) -> None:
    model = tokenizer.model
    if model and model.normalizer == (NFC,):
        raise Inexact("it puts text into NFC first, as Qwen's code does, and tiktoken has no such step")
    if not isinstance(model, BPE) or model.normalizer or model.ordinary_added_tokens:
        raise Inexact(_NOT_PLAIN)
    if tokenizer.library_name == "tiktoken":
        return
    split = find_plain_split(model)
    if split is None or len(patterns.to_one_pattern(split)) > 1 or set(BYTE_ALPHABET).difference(model.vocab):
        raise Inexact(_NOT_PLAIN)
    made = [model.ids.get(left + right, -1) for left, right in model.merges[:_MERGES_SAMPLED]]
    if made != sorted(made):
        raise Inexact(_OTHER_ORDER)


def _convert(tokenizer: Tokenizer) -> list[bytes]:
    bpe = tokenizer.byte_bpe or ByteLevelBPE.from_model(tokenizer.model)
    if bpe is None:
        raise Inexact(_NOT_PLAIN)
    special = tokenizer.special_tokens
    special_ids = set(special.values())
    ranks = {token: id for id, token in enumerate(bpe.tokens) if token and id not in special_ids}
    if tokenizer.library_name == "tiktoken":
        return write_ranks(ranks, bpe.split[0], special, tokenizer.config)
    _check_ranks(bpe, ranks)
    return write_ranks(ranks, to_tiktoken_pattern(bpe.split), special, tokenizer.config)


def _check_ranks(bpe: ByteLevelBPE, ranks: dict[bytes, int]) -> None:
    """Make certain that merging by rank is what the listed merges do, on any text."""
    by_rank = ByteLevelBPE.from_ranks(ranks, patterns.GPT2)
    # Only one pair ever makes a token, so the other listed merges don't matter.
    listed = iter(bpe.merges.tolist())
    if not all(merge in listed for merge in by_rank.merges.tolist()):
        raise Inexact(_OTHER_ORDER)
    if by_rank.ignore_merges and not bpe.ignore_merges:
        made = set(by_rank.merges[:, 2].tolist())
        for text in (token.decode(errors="replace") for token, id in ranks.items() if id not in made):
            is_token = len(text.encode()) > 1 and text.encode() in ranks
            if is_token and patterns.split_text(text, bpe.split) == [text]:
                raise Inexact(f'no merge leads to its token "{excerpt(text)}", yet tiktoken would use that')


def _open(contents: Sequence[bytes]) -> Opened:
    import tiktoken

    side = json.loads(contents[0])
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, contents[1].splitlines())}
    library = tiktoken.Encoding(
        "export", pat_str=side["pattern"], mergeable_ranks=ranks, special_tokens=side["special_tokens"]
    )
    return Opened(
        lambda texts: list(map(library.encode_ordinary, texts)), library.decode, library.encode_single_token
    )


TARGET = Target(
    "tiktoken", _convert, partial(place_files, endings=(".tiktoken.json", ".tiktoken")), _open, check=_check
)
