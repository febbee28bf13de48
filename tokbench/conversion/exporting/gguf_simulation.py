"""Read a GGUF export back, and run it with llama.cpp's departures from the source libraries.

llama.cpp is no Python package, so this stands in for it. The tests hold it to the real `llama-tokenize`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from tokbench.conversion.exporting.gguf_fit import APPROXIMATED
from tokbench.conversion.exporting.target import Opened
from tokbench.tokenizers.byte_level import find_plain_split, make_byte_level_steps
from tokbench.tokenizers.hf import HuggingFaceTokenizer
from tokbench.tokenizers.model import BPE, Unigram
from tokbench.tokenizers.readers.gguf_vocabulary import read_gguf

_LETTER_STAND_INS = {
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]": r"[^\P{L}a-z]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]": r"[^\P{L}A-Z]",
}


def simulate(contents: Sequence[bytes]) -> Opened:
    loaded = running = read_gguf(iter(contents), "The export")
    model = loaded.model
    if isinstance(model, Unigram) and model.byte_fallback:
        return replace(Opened.of(loaded), encode=_as_plamo2(model))
    if isinstance(model, Unigram):
        # llama.cpp adds scores in 64 bits, as Hugging Face does and SentencePiece doesn't.
        running = HuggingFaceTokenizer(loaded.to_tokenizer_json())
    elif isinstance(model, BPE) and (split := find_plain_split(model)) in APPROXIMATED:
        (pattern,) = split
        for letters, stand_in in _LETTER_STAND_INS.items():
            pattern = pattern.replace(letters, stand_in)
        running = loaded.with_model(replace(model, pre_tokenizer=make_byte_level_steps((pattern,))))
    return replace(Opened.of(loaded), encode=Opened.of(running).encode)


def _as_plamo2(model: Unigram) -> Callable[[list[str]], list[list[int]]]:
    """Unigram from a text's end to its start, with scores rounded to four places.

    That is ordinary Unigram on the reversed text with reversed tokens, but for the bytes of a character.
    """
    from tokbench.tokenizers.sp_portable import make_portable

    pieces = {*model.ordinary_ids, *model.symbols}
    mirrored = replace(
        model,
        vocab=[token[::-1] if token in pieces else token for token in model.vocab],
        symbols=tuple(symbol[::-1] for symbol in model.symbols),
        scores=[round(score * 10_000) for score in model.scores],
    )
    tokenizer = HuggingFaceTokenizer.of(make_portable(mirrored))
    fallback = {model.ids[token] for token in model.fallback_tokens}

    def turn(ids: list[int]) -> list[int]:
        units: list[list[int]] = []
        for id in ids:
            if id in fallback and 0x80 <= tokenizer.token_bytes[id][0] < 0xC0:
                units[-1].append(id)
            else:
                units.append([id])
        return list(chain.from_iterable(reversed(units)))

    return lambda texts: list(map(turn, tokenizer.encode_batch(text[::-1] for text in texts).tolist()))
