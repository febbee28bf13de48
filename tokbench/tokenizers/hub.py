"""Fetch a tokenizer's files from the Hugging Face Hub, or find them in its cache."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Self

from huggingface_hub import (
    HfApi,
    get_session,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from tokbench.errors import TokbenchError
from tokbench.progress import log
from tokbench.tokenizers.readers.gguf_header import CHUNK
from tokbench.tokenizers.readers.vocab_files import MERGES_NAMES
from tokbench.tokenizers.side_files import SIDE_FILES, TEMPLATE_FILE, TEMPLATE_FOLDER


@dataclass(frozen=True)
class HubFolder:
    repo: str
    revision: str | None
    subfolder: PurePosixPath

    @classmethod
    def parse(cls, name: str, is_file: Callable[[str], bool] = lambda last: False) -> tuple[Self, str | None]:
        """`hf:OWNER/NAME[/FOLDER][/FILE][@REVISION]`, as its folder and the file's name if it has one."""
        place, _, revision = name.removeprefix("hf:").partition("@")
        parts = place.strip("/").split("/")
        file = parts.pop() if len(parts) > 2 and is_file(parts[-1]) else None
        return cls("/".join(parts[:2]), revision or None, PurePosixPath(*parts[2:])), file

    def fetch(self, files: Sequence[str]) -> Path | None:
        """The first of `files` that is there, with its side files beside it."""
        failure: Exception | None = None
        offline = False
        for file in files:
            try:
                path = self._download(file, offline)
            except RemoteEntryNotFoundError:
                continue
            except Exception as error:
                # A later file may still be in the cache.
                failure = failure or error
                offline = offline or _find_refusal(error) is None
            else:
                commit = path.parents[len(self.subfolder.parts)].name
                partner = [MERGES_NAMES[file]] if file in MERGES_NAMES else []
                replace(self, revision=commit)._fetch_side_files([*partner, *SIDE_FILES], offline)
                return path
        if failure:
            raise self._explain(failure) from failure
        return None

    def list_files(self) -> list[str]:
        with self._explaining():
            files = HfApi().model_info(self.repo, revision=self.revision).siblings or []
        paths = [PurePosixPath(file.rfilename) for file in files]
        return [path.name for path in paths if path.parent == self.subfolder]

    def stream(self, file: str) -> Generator[bytes, None, None]:
        """A file's chunks, which are downloaded only as they are taken. Nothing is cached."""
        url, headers = hf_hub_url(self.repo, self._place(file), revision=self.revision), build_hf_headers()
        with self._explaining(), get_session().stream("GET", url, headers=headers, timeout=60) as response:
            hf_raise_for_status(response)
            yield from response.iter_bytes(CHUNK)

    def _fetch_side_files(self, files: Sequence[str], offline: bool) -> None:
        """All at once, since each takes a round trip."""
        with ThreadPoolExecutor() as threads:
            answered = list(threads.map(partial(self._fetch_side_file, offline=offline), files))
        if not all(answered):
            missing = files[answered.index(False)]
            log.warning("Can't reach the Hub, so what %s keeps in %s may be missing.", self.repo, missing)

    def _fetch_side_file(self, file: str, offline: bool) -> bool:
        """False if there is no telling whether the file exists."""
        # The cache also remembers which files a commit doesn't have.
        if try_to_load_from_cache(self.repo, self._place(file), revision=self.revision) is not None:
            return True
        try:
            self._download(file, offline)
            if file == TEMPLATE_FILE:  # Only a listing finds named templates, which come with this one.
                named = replace(self, subfolder=self.subfolder / TEMPLATE_FOLDER)
                named._fetch_side_files([name for name in named.list_files() if name != file], offline)
        except Exception as error:
            return _find_refusal(error) is not None
        return True

    def _download(self, file: str, offline: bool) -> Path:
        return Path(
            hf_hub_download(self.repo, self._place(file), revision=self.revision, local_files_only=offline)
        )

    def _place(self, file: str) -> str:
        return str(self.subfolder / file)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._explain(error) from error

    def _explain(self, failure: Exception) -> TokbenchError:
        if status := _find_refusal(failure):
            return TokbenchError(
                f"The Hub refused {self.repo} (HTTP {status}). The model is likely gated or private, or its "
                "name is mistyped. If it is gated, accept its terms and run `hf auth login`."
            )
        return TokbenchError(f"Can't fetch {self.repo} from the Hub: {failure}")


def _find_refusal(error: Exception) -> int | None:
    """The status with which the Hub refused. The library reports some refusals as connection faults."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    if response is not None and response.status_code in (401, 403, 404):
        return int(response.status_code)
    return None
