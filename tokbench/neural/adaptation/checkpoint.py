"""A transformers folder: its settings, and its safetensors files, read one tensor at a time."""

import json
import os
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import torch
from safetensors import safe_open

from tokbench.display import excerpt
from tokbench.errors import TokbenchError, explaining
from tokbench.files import PathLike, expand_home, json_bytes
from tokbench.ownership import record_inputs
from tokbench.tokenizers.hub import HubFolder
from tokbench.tokenizers.side_files import MODEL_CONFIG, read_settings

GENERATION_CONFIG = "generation_config.json"
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"

_HEADER_LENGTH = struct.Struct("<Q")
_BYTES_AT_ONCE = 16 << 20

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Stored:
    """Where a tensor's bytes lie."""

    file: str
    dtype: str
    shape: tuple[int, ...]
    start: int
    size: int


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = _list_weights(folder)
        present = [name for name in (MODEL_CONFIG, GENERATION_CONFIG) if (folder / name).is_file()]
        self.settings = {name: read_settings(folder / name) for name in present}
        record_inputs(folder / name for name in self.files)
        self.tensors = {
            name: stored for file in self.files for name, stored in self._read_header(file).items()
        }
        if self.settings[MODEL_CONFIG].get("quantization_config"):
            raise TokbenchError(f"{folder} is quantized. Adapt the original, and quantize the result.")

    @classmethod
    def open(cls, place: PathLike) -> Self:
        """A folder, or `hf:REPO`."""
        name = os.fspath(place)
        folder = _download(name) if name.startswith("hf:") else expand_home(name)
        if not (folder / MODEL_CONFIG).is_file():
            raise TokbenchError(
                f'"{name}" is not a folder with a {MODEL_CONFIG}. For a Hub model, write hf:OWNER/NAME.'
            )
        return cls(folder)

    @property
    def weight_files(self) -> list[str]:
        return self.files if self.files == [WEIGHTS] else [*self.files, INDEX]

    def read(self, name: str) -> torch.Tensor:
        with safe_open(self.folder / self.tensors[name].file, "pt") as file:
            tensor: torch.Tensor = file.get_tensor(name)
        return tensor.clone()  # Or else the file would stay mapped for as long as the tensor lives.

    def copy_weights(self, folder: Path, replaced: Mapping[str, torch.Tensor]) -> None:
        """Write the weights with some tensors replaced. The library's own writer would need all in memory."""
        total = sum(self._copy_file(file, folder, replaced) for file in self.files)
        if INDEX in self.weight_files:
            places = {name: stored.file for name, stored in self.tensors.items()}
            index = {"metadata": {"total_size": total}, "weight_map": places}
            (folder / INDEX).write_bytes(json_bytes(index))

    def _copy_file(self, file: str, folder: Path, replaced: Mapping[str, torch.Tensor]) -> int:
        tensors = {name: stored for name, stored in self.tensors.items() if stored.file == file}
        header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
        end = 0
        for name, stored in tensors.items():
            new = replaced.get(name)
            shape, size = (stored.shape, stored.size) if new is None else (tuple(new.shape), new.nbytes)
            header[name] = {"dtype": stored.dtype, "shape": shape, "data_offsets": [end, end + size]}
            end += size
        described = json.dumps(header, separators=(",", ":")).encode()
        described += b" " * (-len(described) % 8)  # So that the tensors are aligned.
        with (self.folder / file).open("rb") as source, (folder / file).open("wb") as target:
            target.write(_HEADER_LENGTH.pack(len(described)) + described)
            for name, stored in tensors.items():
                if name in replaced:
                    target.write(replaced[name].flatten().view(torch.uint8).numpy().data)
                else:
                    _copy_bytes(source, target, stored)
        return end

    def _read_header(self, file: str) -> dict[str, Stored]:
        """The tensors, in the order of their bytes."""
        path = self.folder / file
        # Opening it in the library checks that the header is sound and the file is whole.
        with explaining(lambda why: _damaged(path, why)), safe_open(path, "pt"), path.open("rb") as stream:
            (length,) = _HEADER_LENGTH.unpack(stream.read(_HEADER_LENGTH.size))
            header, first = json.loads(stream.read(length)), stream.tell()
        header.pop("__metadata__", None)
        tensors = {}
        for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            start, end = entry["data_offsets"]
            tensors[name] = Stored(file, entry["dtype"], tuple(entry["shape"]), first + start, end - start)
        return tensors


def _copy_bytes(source: BinaryIO, target: BinaryIO, stored: Stored) -> None:
    source.seek(stored.start)
    for done in range(0, stored.size, _BYTES_AT_ONCE):
        target.write(source.read(min(_BYTES_AT_ONCE, stored.size - done)))


def _list_weights(folder: Path) -> list[str]:
    if (folder / WEIGHTS).is_file():
        return [WEIGHTS]
    if not (folder / INDEX).is_file():
        raise _no_weights(folder)
    index = read_settings(folder / INDEX)
    with explaining(lambda why: _damaged(folder / INDEX, why)):
        files = sorted(set(index["weight_map"].values()))
        if any(Path(file).name != file or not file.endswith(".safetensors") for file in files):
            raise ValueError("it names weights that are not safetensors files beside it")
    return files


def _download(name: str) -> Path:
    hub, _ = HubFolder.parse(name)
    if (path := hub.fetch([WEIGHTS, INDEX])) is None:
        raise _no_weights(name)
    for file in _list_weights(path.parent):
        hub.fetch([file])
    with suppress(TokbenchError):  # Offline, the cache may not know that a model has none.
        hub.fetch([GENERATION_CONFIG])
    return path.parent


def _no_weights(place: PathLike) -> TokbenchError:
    return TokbenchError(
        f"{place} has no {WEIGHTS}. Weights in other formats, such as pytorch_model.bin, can run code and "
        "are never read. If you trust them, open the model in transformers and call save_pretrained."
    )


def _damaged(path: Path, why: str) -> TokbenchError:
    return TokbenchError(f"{path} is missing or damaged ({excerpt(why, 100)}). Fetch it again.")
