"""The files under a folder or a glob."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from tokbench.errors import TokbenchError

_WINDOWS_LITTER = ("desktop.ini", "thumbs.db")


def find_files(path: Path, name: str) -> list[Path]:
    """Each file once, however many links lead to it. Hidden files are passed over.

    Globs are expanded here, because Windows shells leave wildcards to the program.
    """
    # In a folder's name, brackets are more often just brackets.
    matches = [path] if path.is_dir() else _glob(path) or _glob(Path(str(path).replace("[", "[[]")))
    if not name or not matches:
        is_like_a_name = re.search(r"[./\\]|^[\w-]*$", name, re.ASCII)
        hint = "" if is_like_a_name else " In Python, pass text itself through Corpus.from_texts."
        raise TokbenchError(f'No file or folder matches "{name[:200]}". Check the path.{hint}')
    inside = [file for match in matches for file in _glob(Path(glob.escape(str(match)), "**", "*"))]
    files = [file for file in matches + inside if file.is_file() and file.name.lower() not in _WINDOWS_LITTER]
    distinct: dict[Path, Path] = {}
    for file in sorted(files, key=lambda file: ([*map(_pad_numbers, file.parts)], str(file))):
        distinct.setdefault(file.resolve(), file)
    return list(distinct.values())


def _glob(pattern: Path) -> list[Path]:
    """`**` is expanded here, since the standard library follows links round in circles."""
    parts = pattern.parts
    if "**" not in parts:
        matches = map(Path, glob.glob(str(pattern)))  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return [match for match in matches if not _leads_up(match)]
    at = parts.index("**")
    tops = map(Path, glob.glob(str(Path(*parts[:at]))))  # noqa: PTH207
    folders = [folder for top in tops for folder in _walk_folders(top, set())]
    return [match for folder in folders for match in _glob(Path(glob.escape(str(folder)), *parts[at + 1 :]))]


def _walk_folders(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.is_dir() and folder.resolve() not in seen:
        seen.add(folder.resolve())
        yield folder
        for child in sorted(_glob(Path(glob.escape(str(folder)), "*"))):
            yield from _walk_folders(child, seen)


def _leads_up(path: Path) -> bool:
    """Whether `path` is a link to a folder that holds it."""
    return path.is_symlink() and path.is_dir() and path.parent.resolve().is_relative_to(path.resolve())


def _pad_numbers(name: str) -> str:
    """Chapter 2 comes before chapter 10, and 第二回 before 第三回, on every system."""
    name = re.sub("第[^第]{1,9}?[回章话話节節篇卷集]", _with_digits, name)
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)


def _with_digits(title: re.Match[str]) -> str:
    from crawlers.patterns import (
        parse_chapter_number,  # Compiling its patterns would slow every command's start.
    )

    return f"第{parse_chapter_number(title[0]) or title[0]}"
