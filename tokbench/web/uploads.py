"""The files of a training job. They are stored under numbers, so no name from a request becomes a path."""

import re
import shutil
from pathlib import Path, PurePath
from typing import IO

from tokbench.corpus.sources import FORMATS, PACKED_ENDINGS
from tokbench.display import counted, visible

LARGEST_UPLOAD = 200_000_000
MOST_FILES = 10_000

# Each with its name.
NamedFiles = list[tuple[str, IO[bytes]]]


class Uploads:
    def __init__(self, folder: Path, files: NamedFiles) -> None:
        self._folder = folder
        folder.mkdir(parents=True)
        # By the name that each is stored under.
        self._names: dict[str, str] = {}
        for number, (name, source) in enumerate(files):
            # Only a known ending is kept: that tells the format.
            suffixes = PurePath(name.lower()).suffixes[-2:]
            endings = [suffix for suffix in suffixes if suffix in FORMATS or suffix in PACKED_ENDINGS]
            stored = f"{number}{''.join(endings) or '.txt'}"
            self._names[stored] = visible(name[-255:]) or "upload"
            with (folder / stored).open("wb") as file:
                shutil.copyfileobj(source, file)
        first, *others = self._names.values()
        self.title = f"{first} and {counted(len(others), 'more file')}" if others else first
        # What to read, from the folder above. Of several files, a binary one is skipped with a note.
        self.place = folder.name if others else str(Path(folder.name, stored))

    def restore_names(self, message: str) -> str:
        """`message`, with each stored file under the name that it came with."""
        path = rf"{self._folder.name}(?:[/\\](\d+(?:\.[a-z0-9]+)+))?"
        return re.sub(path, lambda match: self._names.get(match[1], self.title), message)
