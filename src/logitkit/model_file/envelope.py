"""What surrounds a model in its file: the format's name and version, and a checksum."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from math import isfinite
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from logitkit.errors import ModelFileError, excerpt
from logitkit.model_file.migration import from_format_1
from logitkit.version import VERSION

FORMAT, FORMAT_VERSION = "logitkit-model", 2
MOST_BYTES = 2 * 10**9

_MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    AttributeError,
    RecursionError,
    msgspec.ValidationError,
)


def checksum(model: Any) -> str:
    """Of the content, whatever its spacing and the order of its keys."""
    return sha256(json.dumps(model, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def wrapped(model: dict[str, Any]) -> bytes:
    """The file that holds a model."""
    head = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": VERSION}
    whole = head | {"sha256": checksum(model), "model": model}
    return json.dumps(whole, indent=1, allow_nan=False).encode() + b"\n"


def read_json(path: Path) -> Any:
    """A file's content; None if it does not start as a JSON object."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ModelFileError(
                f"{path} is over the limit of {MOST_BYTES / 1e9:g} GB for a model."
            )
        with path.open("rb") as stream:
            start = stream.read(4096)
            text = start + stream.read(MOST_BYTES) if b"{" in start[:8] else b""
        return json.loads(text or "null", parse_float=_finite, parse_constant=_finite)
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}.") from None
    except ModelFileError:
        raise
    except (ValueError, RecursionError):
        raise ModelFileError(f"{path} is cut off or damaged: it is not whole JSON.") from None


def _finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise ValueError(text)
    return value


def unwrapped(whole: Any, path: Path | str) -> Any:
    """The model in a file's content, in the current format."""
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise ModelFileError(
            f"{path} is not a logitkit model. Make one with --save or model.save()."
        )
    if type(version := whole.get("version")) is int and version > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has the newer model format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade logitkit."
        )
    with as_damage(path):
        model: Any = whole.get("model")
        if version not in (1, FORMAT_VERSION) or whole.get("sha256") != checksum(model):
            raise ModelFileError(
                f"{path} has been edited or damaged since it was saved: its checksum does not "
                "match. Restore the original, or save the model again."
            )
        return from_format_1(model) if version == 1 else model


@contextmanager
def as_damage(path: Path | str, written_by: object = VERSION) -> Iterator[None]:
    """Whatever goes wrong in making sense of a file's content is a fault of the file.

    But a later release may have added a kind of term or a field, without a new format.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelFileError:
        raise
    except _MALFORMED as error:
        cause = str(error).rstrip(".")[:300]
        if _release(written_by) > _release(VERSION):
            raise ModelFileError(
                f"{path} was saved by logitkit {excerpt(str(written_by), 30)!r}, and has something "
                f"that {VERSION} does not know: {cause}. Upgrade logitkit."
            ) from None
        raise ModelFileError(
            f"{path} is not a valid model: {cause}. Save the model again."
        ) from None


def _release(version: object) -> list[int]:
    """The numbers of a version such as 1.4.0."""
    return [*map(int, re.findall(r"[0-9]{1,9}", str(version))[:3])]
