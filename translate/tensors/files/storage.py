"""Files of tensors: opens each kind by its content, and writes our own .npz files."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...core.pinned import pinned
from ...core.source import Source
from ..conversion import TensorMismatchError, as_type
from ..dtypes import Arrays
from ..lazy import LazyTensor
from ..names import key_number
from .checkpoints import files_of_checkpoint, is_safetensors, open_index, open_safetensors
from .numpy_files import NPY_MAGIC, ZIP_MAGIC, open_npy, open_npz
from .unreadable import reading_tensors


def open_tensors(file: Path | bytes) -> list[LazyTensor]:
    """The tensors of an .npy, .npz or .safetensors file, or of a sharded checkpoint's index or folder."""
    source = Source(str(file), file) if isinstance(file, Path) else Source("", content=file)
    with reading_tensors(source.name):
        source = pinned(source)
        if source.path and source.is_folder:
            return [tensor for path in files_of_checkpoint(source.path) for tensor in open_tensors(path)]
        # First, since the length that it starts with can look like another format's mark.
        if source.path and is_safetensors(source):
            return open_safetensors(source.path)
        if source.head.startswith(NPY_MAGIC):
            return open_npy(source)
        if source.head.startswith(ZIP_MAGIC):
            return open_npz(source)
        if source.head.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer; run 'git lfs pull' to get the file itself")
        if source.path and source.path.suffix.lower() == ".json":
            return open_index(source)
        raise ValueError(
            "it is not an .npy, .npz or .safetensors file" if source.head else "the file is empty"
        )


def in_key_order(tensors: Sequence[LazyTensor]) -> list[LazyTensor]:
    """Tensors sorted by the numbers in keys such as `result1`. Those without keep their order."""
    return sorted(tensors, key=lambda tensor: key_number(tensor.name) or 0)


def open_exactly(
    file: Path | bytes | tuple[Path, ...], types: Sequence[ir.Type], what: str
) -> list[LazyTensor]:
    """The tensors of a file whose keys are numbered, or of .npy files. They must have just these types."""
    tensors = [
        tensor for part in (file if isinstance(file, tuple) else [file]) for tensor in open_tensors(part)
    ]
    if len(tensors) > 1 and not isinstance(file, tuple):
        tensors = in_key_order(tensors)
        if [key_number(tensor.name) for tensor in tensors] != list(range(len(tensors))):
            found = ", ".join(tensor.name for tensor in tensors[:8])
            raise TranslateError(f"expected the keys arg0, arg1, ... (or result0, ...), found {found}")
    if len(tensors) != len(types):
        raise TensorMismatchError(wrong_count(len(tensors), types, what))
    pairs = enumerate(zip(tensors, types, strict=True))
    return [as_type(tensor, type_, f"{what} {index}", "none") for index, (tensor, type_) in pairs]


def load_tensors(
    file: Path | bytes | tuple[Path, ...], types: Sequence[ir.Type], what: str
) -> list[NDArray[Any]]:
    """Read the arrays in an .npz of ours, and check them against `types`.

    `what` is "argument" or "result".
    """
    return [tensor.read() for tensor in open_exactly(file, types, what)]


def wrong_count(count: int, types: Sequence[ir.Type], what: str) -> str:
    first = f"; {what} {count} is {types[count]}" if count < len(types) else ""
    noun = "inputs" if what == "argument" else "results"
    return (
        f"incorrect number of {what}s specified, provided {count} {noun} "
        f"but function expected {len(types)}{first}"
    )


def storable(array: NDArray[Any]) -> NDArray[Any]:
    """An array as numpy can save it: a type that numpy lacks becomes unsigned integers of its bits."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")


def save_array(path: Path, array: NDArray[Any]) -> None:
    """Write an .npy. `np.save` would not say that the disk is full, but only how much it has written."""
    array = np.asarray(storable(array), order="C")
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(array.reshape(-1).view(np.uint8).data)


def save_tensors(destination: Path | IO[bytes], prefix: str, arrays: Arrays) -> None:
    """Write arrays as an .npz, under the keys `PREFIX0`, `PREFIX1` and so on."""
    named: dict[str, Any] = {f"{prefix}{index}": storable(array) for index, array in enumerate(arrays)}
    np.savez(destination, **named)


def tensors_as_bytes(prefix: str, arrays: Arrays) -> bytes:
    """The bytes of the .npz that `save_tensors` would write."""
    buffer = io.BytesIO()
    save_tensors(buffer, prefix, arrays)
    return buffer.getvalue()
