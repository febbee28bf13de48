import io
from functools import cache

import pytest
import sentencepiece

import tokbench
from tokbench.tokenizers.sp import SentencePieceTokenizer


@pytest.fixture(scope="session")
def lines(sample):
    return list(tokbench.read_corpus(sample))


@pytest.fixture(scope="session")
def english(shared):
    return shared("timemachine.txt")


@pytest.fixture(scope="session")
def stock_sentencepiece(english):
    """`stock_sentencepiece("bpe")` is an English model with the library's own defaults, NFKC among them."""

    @cache
    def train(model_type, **options):
        written = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(tokbench.read_corpus(english)),
            model_writer=written,
            model_type=model_type,
            vocab_size=1000,
            minloglevel=2,
            **options,
        )
        return SentencePieceTokenizer(written.getvalue())

    return train


@pytest.fixture(scope="session")
def t5_model():
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download("google-t5/t5-small", "spiece.model")
    except OSError as error:
        pytest.skip(f"needs t5-small from the Hugging Face Hub ({type(error).__name__})")
