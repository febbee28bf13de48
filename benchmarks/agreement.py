"""How well plain `run` agrees with a trial of its tokenizers. It takes about half an hour of one core.

Run: python benchmarks/agreement.py [--workers N] [--seeds N] [--device NAME] [CORPUS...]
Finished trainings are reused, so an interrupted study goes on where it stopped.
"""

import argparse
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr
from timing import SCRATCH, corpus, print_table

import tokbench

MEGABYTE = 1_000_000
# The n-gram's constants were chosen on these. Keep the others out of any tuning.
TUNED_ON = ("novel", "english", "python", "hindi-bengali")


def joined(paths: Iterable[Path], most: int = 3 * MEGABYTE) -> bytes:
    text = b"".join(path.read_bytes() for path in paths)
    return text if len(text) <= most else text[: text.rindex(b"\n", 0, most) + 1]


def news(*languages: str) -> bytes:
    return joined(corpus(f"parallel/ntrex/{language}.txt") for language in languages)


def code(folder: str, pattern: str) -> bytes:
    """Files of the running Python: its standard library, or its C headers."""
    return joined(sorted(Path(sysconfig.get_path(folder)).glob(pattern)), MEGABYTE)


TEXTS = {
    "tamil-burmese": lambda: news("tam", "mya"),
    "chinese-wikipedia": lambda: joined([corpus("zh/modern_wikipedia.txt")], MEGABYTE),
    "c-headers": lambda: code("include", "**/*.h"),
    "european": lambda: news("deu", "fra", "spa", "rus", "ell", "tur"),
    "chinese-technical": lambda: joined([corpus("zh/modern_technical.txt")], MEGABYTE),
    "hindi-bengali": lambda: news("hin", "ben"),
    "english": lambda: joined([corpus("en/novels.txt")], MEGABYTE),
    "python": lambda: code("stdlib", "*.py"),
    "novel": lambda: joined([corpus("hongloumeng.txt")]),
}


def measure(name: str, seeds: int, device: str) -> list[Any]:
    folder = SCRATCH / "agreement" / name
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.txt"
    path.write_bytes(TEXTS[name]())
    run = tokbench.run(path, folder)
    trial = tokbench.trial(run.tokenizers, path, seeds=seeds, device=device)
    trial.save(folder / "trial.json")
    rows = [row for row in run.comparison.tokenizers if row["rank"]]
    losses = [trial[row["name"]]["trial_bits_per_byte"] for row in rows]

    def choice(figure: str) -> str:
        chosen = min(rows, key=lambda row: row[figure])["name"]
        return f"`{chosen}` {trial[chosen]['trial_bits_gap']:+.1%}"

    def correlation(figure: str) -> float:
        return spearmanr([row[figure] for row in rows], losses).statistic

    size, tuned = path.stat().st_size / MEGABYTE, "yes" if name in TUNED_ON else "no"
    answers = [answer(figure) for figure in ("bits_per_byte", "tokens") for answer in (choice, correlation)]
    return [name, size, tuned, f"`{trial.recommended}`", *answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(TEXTS))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    header = ["Corpus", "MB", "Tuned on", "Trial's best", "`run`", "ρ", "`--goal tokens`", "ρ"]
    with tokbench.using(workers=arguments.workers):
        names = arguments.corpora or TEXTS
        print_table(header, (measure(name, arguments.seeds, arguments.device) for name in names))


if __name__ == "__main__":
    main()
