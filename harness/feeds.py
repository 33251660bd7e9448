"""The inputs of a model: from the user's file, or generated."""

import math
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .dtypes import DTYPES, FLOATS, INTEGERS, Array, numpy_dtype
from .errors import BadInput
from .importer import Declared
from .program import Shape, TensorType, type_of
from .registry import suggestion
from .typecheck import MAX_ELEMENTS, check_size

_USUAL_SIZES = {r"batch|^n$|^b$|\.0$": 1, r"^(?!.*past).*(seq|token)": 32}
"""By a pattern in the name of a symbolic size. `INPUT.0` is an input's first axis, if that has no name."""


def feeds_for(
    declared: Mapping[str, Declared], path: Path | None, dims: Mapping[str, int], seed: int
) -> dict[str, Array]:
    symbols = {size for entry in declared.values() for size in entry.shape or () if isinstance(size, str)}
    for name in dims.keys() - symbols:
        known = (
            f"Its symbolic sizes: {', '.join(sorted(symbols))}." if symbols else "All its sizes are fixed."
        )
        raise BadInput(f"--dim: the model's inputs have no size {name!r}.{suggestion(name, symbols)} {known}")
    if path is None:
        rng = np.random.default_rng(seed)
        return {
            name: _generated(name, entry, _shape(name, entry, dims), rng) for name, entry in declared.items()
        }
    arrays, sizes = _read(path), dict(dims)
    for name in sorted(arrays.keys() ^ declared.keys()):
        problem = f"it lacks the input {name!r}" if name in declared else f"the model has no input {name!r}"
        raise BadInput(
            f"{path}: {problem}. The model takes {', '.join(declared)}, and it has {', '.join(arrays)}."
        )
    try:
        return {name: _fitted(name, entry, arrays[name], sizes) for name, entry in declared.items()}
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _read(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()}
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise BadInput(f"{path} is not an .npz file, as numpy.savez writes") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    npy = np.lib.format
    with archive.open(name) as file:
        first_version = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise ValueError(f"{name} holds pickled objects, which are never loaded")
        if dtype.kind not in "biufc":
            raise ValueError(f"{name} holds {dtype}, not numbers")
        if math.prod(shape) > MAX_ELEMENTS:
            raise ValueError(f"{name} is past the limit of {MAX_ELEMENTS:,} elements")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _fitted(name: str, declared: Declared, array: Array, sizes: dict[str, int]) -> Array:
    """The array in the input's dtype. The symbolic sizes that it fixes go into `sizes`."""
    if declared.shape is not None:
        wanted = [
            sizes.setdefault(size, extent) if isinstance(size, str) else size
            for size, extent in zip(declared.shape, array.shape)
        ]
        if len(declared.shape) != array.ndim or wanted != list(array.shape):
            shown = (f"{size}={sizes[size]}" if size in sizes else str(size) for size in declared.shape)
            raise BadInput(f"{name} has the shape {list(array.shape)}, but must have [{', '.join(shown)}]")
    if declared.dtype not in DTYPES or (array.dtype.kind == "c" and not declared.dtype.startswith("complex")):
        raise BadInput(f"{name} is {type_of(array).dtype}, but the model takes {declared.dtype}")
    with np.errstate(all="ignore"):
        fitted = array.astype(numpy_dtype(declared.dtype))
    kept = np.isfinite(fitted) == np.isfinite(array) if declared.dtype in FLOATS else fitted == array
    if not kept.all():
        raise BadInput(f"{name} holds {array[~kept].flat[0]}, which does not fit {declared.dtype}")
    if declared.rows and (beyond := (array >= declared.rows) | (array < -declared.rows)).any():
        raise BadInput(f"{name} holds {array[beyond].flat[0]}, but indexes a table of {declared.rows} rows")
    return fitted


def _shape(name: str, declared: Declared, dims: Mapping[str, int]) -> Shape:
    if declared.shape is None or declared.dtype not in DTYPES:
        raise BadInput(f"the input {name} cannot be generated: give it with --inputs FILE.npz")

    def extent(size: int | str) -> int:
        if isinstance(size, int) or size in dims:
            return size if isinstance(size, int) else dims[size]
        for pattern, usual in _USUAL_SIZES.items():
            if re.search(pattern, size, re.IGNORECASE):
                return usual
        raise BadInput(f"the input {name} has the symbolic size {size!r}: fix it with --dim '{size}=N'")

    shape = tuple(map(extent, declared.shape))
    try:
        check_size(TensorType(declared.dtype, shape))
    except BadInput as error:
        raise BadInput(f"the input {name}: {error}") from None
    return shape


def _generated(name: str, declared: Declared, shape: Shape, rng: np.random.Generator) -> Array:
    steps = np.broadcast_to(np.arange(shape[-1]), shape) if shape else np.zeros((), int)
    if "mask" in name.lower():
        values = steps < math.ceil(0.75 * shape[-1]) if shape else True  # the last quarter is padding
    elif declared.dtype not in (*INTEGERS, "bool"):
        values = rng.standard_normal(shape)
    elif "position" in name.lower():
        values = steps % declared.rows if declared.rows else steps
    else:
        values = rng.integers(declared.rows or 2, size=shape)
    return np.array(values).astype(numpy_dtype(declared.dtype))
