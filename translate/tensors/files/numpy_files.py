"""Opens .npy and .npz files without reading their values. Nothing is ever unpickled."""

import zipfile
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...core.limits import check_size
from ...core.source import Source
from ..lazy import LazyTensor
from .unreadable import reading_tensors

NPY_MAGIC, ZIP_MAGIC = b"\x93NUMPY", b"PK"


def open_npy(source: Source) -> list[LazyTensor]:
    return [_array_in(source.open, "", source.name)]


def open_npz(source: Source) -> list[LazyTensor]:
    archive = zipfile.ZipFile(
        source.path or source.open()
    )  # It stays open, so replacing the file changes nothing.
    members = archive.namelist()
    if any(member.endswith("data.pkl") for member in members):
        raise ValueError("it is a pickle of PyTorch's, which is never loaded; save it as safetensors")
    return [
        _array_in(partial(archive.open, member), member.removesuffix(".npy"), source.name)
        for member in members
    ]


def _array_in(open_stream: Callable[[], IO[bytes]], name: str, file: str) -> LazyTensor:
    with open_stream() as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which are never loaded")
    native = dtype.newbyteorder("=")

    def read() -> NDArray[Any]:
        check_size(tensor.nbytes, tensor.label)
        with reading_tensors(file), open_stream() as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
            # Only this read tests a zip's checksum, and notices that an .npy has been replaced.
            if stream.read(1) and name:
                raise ValueError(f"'{name}' holds more bytes than its header says")
            return array.astype(native, copy=False)

    tensor = LazyTensor(native, shape, read, name, file)
    return tensor
