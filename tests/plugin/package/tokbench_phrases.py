"""A tokbench plug-in: the commonest runs of a few characters are tokens, and the rest is bytes."""

from collections import Counter

from tokbench import JsonTokenizer, Kind, Option


class PhraseTokenizer(JsonTokenizer):
    def __init__(self, phrases, length):
        self.phrases, self.length = phrases, length
        self.ids = {phrase: 256 + index for index, phrase in enumerate(phrases)}

    def encode_text(self, text):
        ids, start = [], 0
        while start < len(text):
            phrase = text[start : start + self.length]
            ids += [self.ids[phrase]] if phrase in self.ids else text[start].encode()
            start += self.length if phrase in self.ids else 1
        return ids

    def list_token_bytes(self):
        return [bytes([byte]) for byte in range(256)] + [phrase.encode() for phrase in self.phrases]

    def state(self):
        return {"phrases": self.phrases, "length": self.length}


def train(corpus, vocab_size, length):
    counts = Counter(text[i : i + length] for text in corpus for i in range(len(text) - length + 1))
    return PhraseTokenizer([phrase for phrase, _ in counts.most_common(vocab_size - 256)], length)


PHRASES = Kind(
    "phrases",
    "Common runs of characters",
    train,
    {"length": Option(int, 2, "Characters in a phrase")},
    restore=lambda state: PhraseTokenizer(**state),
    lossless=True,
)
