"""Text files in, and output files out."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias
from uuid import uuid4

from cascabel_metric.core.errors import InputError, Remedy, shown

AnyPath: TypeAlias = str | PathLike[str]


def read_text(path: AnyPath, encoding: str) -> str:
    """A file's text, with every kind of line ending as a line feed."""
    try:
        text = Path(path).read_text(encoding)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except LookupError:
        raise InputError(f"{shown(encoding)} is not an encoding. Try 'utf-8'.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the byte {error.object[error.start]:#x} is not {encoding} text.",
            Remedy("If it was saved as Western European", "encoding", "cp1252"),
            Remedy("If as 'Unicode text'", "encoding", "utf-16"),
        ) from None
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text: {error}.") from None
    if "\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so it is not {encoding} text.",
            Remedy("If it was saved as 'Unicode text'", "encoding", "utf-16-le"),
        )
    return text.removeprefix("\ufeff")


def write_file(path: AnyPath, data: bytes) -> None:
    """Writes the whole file or leaves what was there."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        Path(path).write_bytes(data)
    else:
        write_files({Path(path): data})


def write_files(files: Mapping[Path, bytes]) -> None:
    """Replaces no file until all are written."""
    targets = [path.resolve() for path in files]
    drafts = [target.with_name(f".{uuid4().hex}.part") for target in targets]
    try:
        for draft, target, data in zip(drafts, targets, files.values(), strict=True):
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
