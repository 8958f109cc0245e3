"""Safetensors: one file, or shards with an index. https://github.com/huggingface/safetensors#format"""

import io
import json
import math
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from ...core.diagnostics import Diagnostic, TranslateError
from ...core.pinned import pinned
from ...core.source import Source
from ..lazy import LazyTensor
from .unreadable import reading_tensors

_DTYPES = {
    "BOOL": "bool",
    **{
        f"{code}{bits}": f"{kind}{bits}"
        for code, kind in (("I", "int"), ("U", "uint"))
        for bits in (8, 16, 32, 64)
    },
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "C64": "complex64",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
}
_CODES = {name: code for code, name in _DTYPES.items()}
_LENGTH_BYTES = 8


def is_safetensors(source: Source) -> bool:
    """Whether a source is a safetensors file, which starts with a length and then a JSON object."""
    return source.is_binary and source.head[_LENGTH_BYTES : _LENGTH_BYTES + 1] == b"{"


def open_safetensors(path: Path) -> list[LazyTensor]:
    from safetensors import safe_open

    source = pinned(Source(str(path), path))
    with reading_tensors(str(path)), safe_open(path, "numpy") as opened:
        views = ((name, opened.get_slice(name)) for name in opened.offset_keys())
        listed = [(name, view.get_dtype(), tuple(view.get_shape())) for name, view in views]
    # The library has checked that the tensors fill the end of the file, in this order. We read their bytes
    # ourselves, since it cannot give numpy 8-bit floats, and its memory map would keep all that is read.
    sizes = [math.prod(shape) * _bits_of(code) // 8 for _, code, shape in listed]
    offset, tensors = path.stat().st_size - sum(sizes), []
    for (name, code, shape), size in zip(listed, sizes, strict=True):
        read = partial(_read, source, name, code, shape, offset)
        tensors.append(LazyTensor(_dtype_of(code), shape, read, name, str(path), offset, source))
        offset += size
    return tensors


def open_index(source: Source) -> list[LazyTensor]:
    """The tensors that a `model.safetensors.index.json` lists."""
    assert source.path is not None
    index = json.loads(source.text())
    shard_of = index.get("weight_map") if isinstance(index, dict) else None
    if not (isinstance(shard_of, dict) and all(isinstance(shard, str) for shard in shard_of.values())):
        raise ValueError("this JSON is not a checkpoint's index, whose 'weight_map' names each tensor's file")
    tensors = [
        tensor
        for shard in dict.fromkeys(shard_of.values())
        for tensor in open_safetensors(source.path.parent / shard)
        if shard_of.get(tensor.name) == shard
    ]
    if absent := shard_of.keys() - {tensor.name for tensor in tensors}:
        raise ValueError(f"the index puts '{min(absent)}' in '{shard_of[min(absent)]}', which lacks it")
    return tensors


def files_of_checkpoint(folder: Path) -> list[Path]:
    """A folder's index, or else all its .safetensors files."""
    # macOS leaves a hidden "._" twin beside each file that it copies or zips.
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    indexes = [path for path in files if re.search(r"\.safetensors\.index(\.\w+)?\.json$", path.name.lower())]
    if len(indexes) > 1:
        raise ValueError(
            f"the folder has several indexes; name one: {', '.join(path.name for path in indexes)}"
        )
    if not (found := indexes or [path for path in files if path.suffix.lower() == ".safetensors"]):
        raise ValueError("the folder has no .safetensors file, and no index of them")
    return found


def fits_safetensors(dtype: np.dtype[Any]) -> bool:
    """Whether `write_safetensors` can store arrays of this dtype."""
    return dtype.name in _CODES or dtype.isbuiltin != 1


def write_safetensors(stream: IO[bytes], tensors: Mapping[str, LazyTensor]) -> None:
    """Write named tensors as a .safetensors file, reading one at a time.

    A type that the format lacks, such as i4, is stored as unsigned integers that hold its bits.
    """
    # The library's writer wants all the tensors in memory at once. The widest go first, to stay aligned.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize)
    header, offset = {}, 0
    for name, tensor in ordered:
        code = _CODES.get(tensor.dtype.name, f"U{8 * tensor.dtype.itemsize}")
        header[name] = {
            "dtype": code,
            "shape": tensor.shape,
            "data_offsets": [offset, offset + tensor.nbytes],
        }
        offset += tensor.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    stream.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
    for _, tensor in ordered:
        stream.write(np.ascontiguousarray(tensor.read()).reshape(-1).view(np.uint8).data)


def _bits_of(code: str) -> int:
    digits = re.search(r"\d+", code)
    return int(digits[0]) if digits else 8


def _dtype_of(code: str) -> np.dtype[Any]:
    name = _DTYPES.get(code, "V1")
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes  # noqa: F401  It teaches numpy these names.
    return np.dtype(name)


def _read(source: Source, name: str, code: str, shape: tuple[int, ...], offset: int) -> NDArray[Any]:
    if code not in _DTYPES:
        raise TranslateError(
            Diagnostic(f"'{name}' has the packed type {code}, which we cannot read", file=source.name)
        )
    with reading_tensors(source.name), source.open() as stream:
        array = np.empty(math.prod(shape), _dtype_of(code))
        stream.seek(offset)
        cast(io.BufferedReader, stream).readinto(array.view(np.uint8).data)
        return array.reshape(shape)
