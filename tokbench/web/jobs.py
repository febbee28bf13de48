"""Training for the page: one job at a time, in a process and a temporary folder of its own."""

import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tokbench.errors import TokbenchError
from tokbench.files import make_scratch_folder
from tokbench.parallel import kill_tree
from tokbench.tokenizers import list_saved_models, load
from tokbench.web.store import TokenizerStore
from tokbench.web.uploads import NamedFiles, Uploads

# Messages are written for the command line, and the page has boxes in place of its flags.
_PAGE_WORDING = {
    "--encoding": "“Encoding”",
    "--field": "“Field or column”",
    "--vocab-size": "“Vocabulary size”",
    " See --format.": "",
}
_NO_RESULT = (
    "Training stopped without a result (exit code {code}). The machine may be out of memory; "
    "the terminal that runs `tokbench serve` may say more."
)


class TrainingJob:
    """Its state goes from "running" to "finished", "failed" or "cancelled"."""

    def __init__(self, root: Path, options: dict[str, Any], files: NamedFiles) -> None:
        self.id, self.state = secrets.token_hex(8), "running"
        self.folder = root / self.id
        # What the process last wrote: see `trainer.py`.
        self._status: dict[str, Any] = {"tasks": [], "notes": []}
        self._error: str | None = None
        self._started, self._seconds = time.monotonic(), 0.0
        try:
            self.uploads = Uploads(self.folder / f"upload-{self.id}", files)
            self._process = self._start(options)
        except OSError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def _start(self, options: dict[str, Any]) -> psutil.Popen:
        request = {"server": os.getpid(), "place": self.uploads.place, "title": self.uploads.title, **options}
        # A fresh interpreter, like spawn's, but one that doesn't import the user's main script again.
        return psutil.Popen(
            [sys.executable, "-P", "-m", "tokbench.web.trainer", json.dumps(request)],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )

    def follow(self) -> bool:
        """Read the process's status until it ends, and say whether it finished its work."""
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # A plug-in may print lines of its own.
                    self._status |= json.loads(line)
                if "finished" in self._status or "error" in self._status:
                    break
            kill_tree(self._process)
        code = self._process.wait()
        if "finished" not in self._status:
            self.end("failed", self._status.get("error") or _NO_RESULT.format(code=code))
        return self.state == "running"

    def end(self, state: str, error: str | None = None) -> None:
        if self.state == "running":
            self._seconds, self._error, self.state = time.monotonic() - self._started, error, state

    def cancel(self) -> None:
        self.end("cancelled")
        kill_tree(self._process)

    @property
    def models(self) -> dict[str, Path]:
        return {path.stem: path for path in list_saved_models(self.folder / "models")}

    def to_zip(self, only: str | None) -> bytes:
        """The files of all the tokenizers, or of `only` one."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted((self.folder / "models").iterdir()):
                if not path.name.startswith(".") and only in (None, path.name.partition(".")[0]):
                    archive.write(path, path.name)
        return buffer.getvalue()

    def to_json(self) -> dict[str, Any]:
        running = self.state == "running"
        return {
            "id": self.id,
            "name": self.uploads.title,
            "state": self.state,
            "seconds": time.monotonic() - self._started if running else self._seconds,
            "tasks": self._status["tasks"] if running else [],
            "notes": [self._reword(note) for note in self._status["notes"]],
            "error": self._reword(self._error) if self._error else None,
            "models": list(self.models) if self.state == "finished" else [],
        }

    def _reword(self, message: str) -> str:
        for flag, box in _PAGE_WORDING.items():
            message = message.replace(flag, box)
        return self.uploads.restore_names(message)


class TrainingJobs:
    """Keeps the latest job, and the latest that finished: a failure loses no earlier result."""

    def __init__(self, store: TokenizerStore) -> None:
        self.root, self._store = make_scratch_folder("playground"), store
        self.latest: TrainingJob | None = None
        self.finished: TrainingJob | None = None
        self._follower: threading.Thread | None = None
        self._starting = threading.Lock()

    def start(self, options: dict[str, Any], files: NamedFiles) -> None:
        """`options` are keywords of `trainer.main`."""
        with self._starting:
            if self.latest and self.latest.state == "running":
                raise TokbenchError(
                    f"{self.latest.uploads.title} is still being trained on. Wait, or cancel."
                )
            self.latest = TrainingJob(self.root, options, files)
            self._follower = threading.Thread(target=self._follow, args=(self.latest,), daemon=True)
            self._follower.start()

    def close(self) -> None:
        if self.latest:
            self.latest.cancel()
        if self._follower:
            self._follower.join()
        shutil.rmtree(self.root, ignore_errors=True)

    def to_json(self) -> dict[str, Any]:
        return {
            "latest": self.latest.to_json() if self.latest else None,
            "finished": self.finished.to_json() if self.finished else None,
        }

    def _follow(self, job: TrainingJob) -> None:
        stale: TrainingJob | None = job
        try:
            if job.follow():
                self._store.set_trained({f"new/{name}": load(path) for name, path in job.models.items()})
                stale, self.finished = self.finished, job
                job.end("finished")
        except TokbenchError as error:
            job.end("failed", str(error))
        if stale:
            shutil.rmtree(stale.folder, ignore_errors=True)
