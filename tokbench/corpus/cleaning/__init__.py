"""Cleaning: debris, boilerplate and duplicates go, and the wording stays. See docs/cleaning.md."""

from tokbench.corpus.cleaning.cleaner import clean
from tokbench.corpus.cleaning.rules import Rules
from tokbench.corpus.cleaning.tally import CleaningReport

__all__ = ["CleaningReport", "Rules", "clean"]
