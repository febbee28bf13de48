"""Results that show themselves in a notebook. They extend the plain ones, which know nothing of pages."""

from tokbench.evaluation import size_curve
from tokbench.inspection import audit, segments
from tokbench.report.rendering import render, wrap_in_frame
from tokbench.report.segments_html import lay_out_segments, render_key
from tokbench.tokenizers import TokenizersLike

# A frame can't take its height from its page, so that is estimated. The reader can drag it.
_CHARACTERS_PER_LINE, _MARGINS, _TALLEST = 35, 90, 760


class NotebookSegmentation(segments.Segmentation):
    def _repr_html_(self) -> str:
        view = lay_out_segments(self)
        lines = sum(len(line) // _CHARACTERS_PER_LINE + 1 for line in self.text.splitlines())
        page = render("segmentation.html", view=view, key=render_key())
        return wrap_in_frame(page, min(lines * view.line_height + _MARGINS, _TALLEST))


class Vocabulary(audit.VocabularyIndex):
    """A tokenizer's vocabulary, indexed for questions."""

    def _repr_html_(self) -> str:
        return wrap_in_frame(render("vocabulary.html", statistics=self.statistics()), 480)


class NotebookSweep(size_curve.Sweep):
    def to_html(self) -> str:
        from tokbench.report.page import render_sweep  # It imports all that a comparison's page needs.

        return render_sweep(self)

    def _repr_html_(self) -> str:
        return wrap_in_frame(self.to_html())


def segment(text: str, tokenizers: TokenizersLike) -> NotebookSegmentation:
    """How each tokenizer cuts `text`, where they disagree, and what each one loses."""
    return NotebookSegmentation(text, segments.segment(text, tokenizers).rows)
