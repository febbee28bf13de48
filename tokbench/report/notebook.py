"""Results that show themselves in a notebook. They extend the plain ones, which know nothing of pages."""

from collections.abc import Iterable, Mapping

from tokbench.evaluation import size_curve
from tokbench.inspection import audit, segments
from tokbench.report.rendering import framed, render
from tokbench.report.segments_html import key_html, segments_html
from tokbench.tokenizers import TokenizerLike

# A frame can't take its height from its page, so that is estimated. The reader can drag it.
_CHARACTERS_PER_LINE, _MARGINS, _TALLEST = 35, 90, 760


class NotebookSegmentation(segments.Segmentation):
    def _repr_html_(self) -> str:
        view = segments_html(self)
        lines = sum(len(line) // _CHARACTERS_PER_LINE + 1 for line in self.text.splitlines())
        page = render("segmentation.html", view=view, key=key_html())
        return framed(page, min(lines * view.line_height + _MARGINS, _TALLEST))


class Vocabulary(audit.VocabularyIndex):
    """A tokenizer's vocabulary, indexed for questions."""

    def _repr_html_(self) -> str:
        return framed(render("vocabulary.html", statistics=self.statistics()), 480)


class NotebookSweep(size_curve.Sweep):
    def to_html(self) -> str:
        from tokbench.report.page import sweep_html  # It imports all that a comparison's page needs.

        return sweep_html(self)

    def _repr_html_(self) -> str:
        return framed(self.to_html())


def segment(
    text: str, tokenizers: Mapping[str, TokenizerLike] | Iterable[TokenizerLike]
) -> NotebookSegmentation:
    """How each tokenizer cuts `text`, where they disagree, and what each one loses."""
    return NotebookSegmentation(text, segments.segment(text, tokenizers).rows)
