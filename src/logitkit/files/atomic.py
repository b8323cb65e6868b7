"""Writing a file so that it appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from logitkit.errors import OptionError, OutputError
from logitkit.runtime.signals import unwinding_on_termination

Location = str | PathLike[str]


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """Private, except on Windows, where a file keeps the rights of the folder it was made in."""
    folder = parent / f".logitkit-{os.urandom(8).hex()}"
    try:
        folder.mkdir(0o777 if os.name == "nt" else 0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(location: Location) -> Iterator[Path]:
    """A draft to write, in a scratch folder of its own. It takes the file's place on success."""
    given = Path(location).expanduser()
    try:
        path = given.resolve()
        special = given.exists() and not given.is_file()  # a pipe or a device must stay one
        if path.is_dir() or (path.is_file() and not os.access(path, os.W_OK)):
            raise OSError(f"it is {'a folder' if path.is_dir() else 'read-only'}")
        parent = Path(tempfile.gettempdir()) if special else path.parent
        with unwinding_on_termination(), _scratch_folder(parent) as folder:
            yield (draft := Path(folder, "draft"))
            with draft.open("r+b") as content:
                if special:
                    with given.open("wb") as target:
                        shutil.copyfileobj(content, target)
                    return
                os.fsync(content.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise OutputError(f"Cannot write {given}: {error.strerror or error}.") from None


def write_bytes(location: Location, content: bytes) -> None:
    """Atomically."""
    with replacing(location) as draft:
        draft.write_bytes(content)


def require_apart(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that has no folder or would overwrite another file."""
    taken = list(inputs)
    for output in filter(None, outputs):
        if not output.resolve().parent.is_dir():
            raise OutputError(f"Cannot write {output}: there is no folder {output.parent}.")
        for other in taken:
            linked = output.is_file() and other.is_file() and output.samefile(other)
            if linked or output.resolve() == other.resolve():
                raise OptionError(f"Writing {output} would overwrite {other}. Choose another name.")
        taken.append(output)
