"""Make a transformers checkpoint fit another tokenizer. PyTorch is imported only once `adapt` is called."""

import os

from tokbench.checks import check_whole, parse_size
from tokbench.conversion.measuring import hold_out_tenth, read_control
from tokbench.corpus import CorpusLike, read_corpus
from tokbench.errors import TokbenchError
from tokbench.extras import require
from tokbench.files import PathLike, expand_home
from tokbench.neural.adaptation.result import Adaptation
from tokbench.neural.adaptation.texts import Budget, Texts
from tokbench.ownership import protecting_inputs
from tokbench.parallel import using
from tokbench.tokenizers import TokenizerLike, load


@protecting_inputs()
def adapt(
    checkpoint: PathLike,
    tokenizer: TokenizerLike,
    corpus: CorpusLike | None = None,
    *,
    output: PathLike,
    budget: int | str | None = None,
    test: CorpusLike | None = None,
    control: CorpusLike | None = None,
    sample: int | str = "8kB",
    device: str = "cpu",
    pattern: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Adaptation:
    """Write the model at `checkpoint`, a folder or `hf:REPO`, to the folder `output` with `tokenizer`.

    With a `budget`, such as "10min" or "200kB" of text, the new tokens' rows are trained on `corpus`.
    Bits per byte are measured on `sample` bytes each of `control`, and of `test` or else a held-out tenth.
    """
    check_whole(0, seed=seed)
    allowed, sample_bytes = None if budget is None else Budget.parse(budget), parse_size("--sample", sample)
    if allowed and corpus is None:
        raise TokbenchError("A --budget is for training the new rows, which takes a CORPUS too.")
    if not os.fspath(output):
        raise TokbenchError("The output's name is empty. Give a folder, such as -o adapted.")
    require("transformers", "neural")
    opened_device = require("tokbench.neural.runner", "neural").open_device(device)
    from tokbench.neural.adaptation.job import run

    new = load(tokenizer, pattern=pattern)
    with using(workers, scheduler):
        corpus, test = (None if each is None else read_corpus(each) for each in (corpus, test))
        if corpus and not test and sample_bytes:
            corpus, test = hold_out_tenth(corpus, seed)
        texts = Texts(corpus if allowed else None, test, read_control(control), sample_bytes, seed)
        return run(checkpoint, new, texts, allowed, expand_home(output), opened_device)
