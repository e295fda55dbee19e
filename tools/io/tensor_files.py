"""Lists of arrays on disk: onert's HDF5 and raw files, and NumPy's."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onert_py.errors import InputError, OptionError
from onert_py.interface import TensorInfo
from onert_py.ir import Array
from onert_py.tools.io.files import reading
from onert_py.tools.io.inputs import concrete_shape


def read_h5(content: bytes, source: object) -> list[Array]:
    import h5py

    with reading(source, "HDF5 with the datasets /value/0, /value/1 and so on"), h5py.File(io.BytesIO(content)) as file:
        arrays = [np.asarray(file["value"][str(position)]) for position in range(len(file["value"]))]
    return [array.astype(array.dtype.newbyteorder("=")) for array in arrays]


def with_booleans(arrays: Sequence[Array], infos: Sequence[TensorInfo]) -> list[Array]:
    """Undo the storing of bool as uint8."""
    booleans = {position for position, info in enumerate(infos) if info.dtype == np.bool_}
    return [array != 0 if at in booleans and array.dtype == np.uint8 else array for at, array in enumerate(arrays)]


def h5_content(arrays: Sequence[Array]) -> bytes:
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        group = file.create_group("value")
        for position, array in enumerate(arrays):
            group[str(position)] = array.astype({"float32": ">f4", "bool": "u1"}.get(array.dtype.name, array.dtype))
    return buffer.getvalue()


def read_raw(prefix: Path, infos: Sequence[TensorInfo]) -> list[Array]:
    arrays = []
    for position, info in enumerate(infos):
        path, shape = Path(f"{prefix}.{position}"), concrete_shape(info)
        with reading(path, "raw values"):
            size, wanted = path.stat().st_size, math.prod(shape) * info.dtype.itemsize
            if size != wanted:
                raise InputError(f"{path} has {size} bytes, but input {info} takes {wanted}")
            arrays.append(np.fromfile(path, info.dtype).reshape(shape))
    return arrays


def raw_files(prefix: Path, arrays: Sequence[Array]) -> dict[Path, bytes]:
    return {Path(f"{prefix}.{position}"): array.tobytes() for position, array in enumerate(arrays)}


def dump_content(path: Path, names: Sequence[str], arrays: Sequence[Array]) -> bytes:
    """In the format that the path's suffix asks for: .npy, .npz, or else HDF5."""
    match path.suffix.lower():
        case ".npy" if len(arrays) != 1:
            raise OptionError(f"{path} can hold one array, but there are {len(arrays)}; use .npz")
        case ".npy":
            return _npy_content(arrays[0])
        case ".npz":
            return npz_content(names, arrays)
    return h5_content(arrays)


def npz_content(names: Sequence[str], arrays: Sequence[Array]) -> bytes:
    """Not by np.savez, which would take a tensor named 'file' for its own argument."""
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for position, (name, array) in enumerate(zip(names, arrays)):
            is_usable = name and name.isprintable() and ".." not in name and names.count(name) == 1
            archive.writestr(f"{name if is_usable else f'arr_{position}'}.npy", _npy_content(array))
    return buffer.getvalue()


def _npy_content(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
