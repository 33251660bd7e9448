"""Reading and writing the JSON files that users keep: one message for whatever is wrong with one."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from .errors import BadInput

T = TypeVar("T")

FORMAT = 1
"""The format version of case files, baselines and run directories."""

MAX_BYTES = 64 * 2**20


def _known_format(version: int) -> int:
    if version > FORMAT:
        raise ValueError(f"format {version} is newer than this opconform reads ({FORMAT}); upgrade opconform")
    if version < 1:
        raise ValueError(f"there is no format {version}")
    return version


Format = Annotated[int, AfterValidator(_known_format)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {next(key for key in keys if keys.count(key) > 1)!r} appears twice")
    return found


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text} is too large for any dtype")
    return number


def read_json(path: Path, model: type[T]) -> T:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_BYTES // 2**20} MiB")
        data = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats, parse_float=_finite)
        return validated(data, model)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise BadInput(f"{path}: its lists or objects are nested too deeply") from None
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{path}: not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


def validated(data: Any, model: type[T]) -> T:
    """The data as the model, or `BadInput` with the field and the cause."""
    try:
        return TypeAdapter(model).validate_python(data)
    except ValidationError as error:
        # A newer format explains every other complaint, and a misspelt field explains a missing one.
        first = min(
            error.errors(), key=lambda e: (e["loc"][-1:] != ("format",), e["type"] != "extra_forbidden")
        )
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(
            "."
        )
        cause = {
            "extra_forbidden": "unknown field",
            "missing": "this field is required",
            "model_type": "should be an object",
        }
        message = cause.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise BadInput(f"{field}: {message}" if field else message) from None


def json_text(data: Any, depth: int, indent: str = "") -> str:
    """JSON with a line for each item down to `depth`, and deeper items kept on their parent's line."""
    nested = isinstance(data, dict) or (
        isinstance(data, list) and any(isinstance(item, dict) for item in data)
    )
    if depth == 0 or not data or not nested:
        return json.dumps(data, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    if isinstance(data, dict):
        items = [f"{json.dumps(key)}: {json_text(item, depth - 1, inner)}" for key, item in data.items()]
    else:
        items = [json_text(item, depth - 1, inner) for item in data]
    opening, closing = "{}" if isinstance(data, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{closing}"


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, also after a kill or on a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: Any, depth: int = 2) -> None:
    write_atomically(path, json_text(data, depth) + "\n")
