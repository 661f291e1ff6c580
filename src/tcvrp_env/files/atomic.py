"""Writing a file so that a reader, or a crash, finds the old one or the new one and no mixture."""

import os
import shutil
import uuid
from os import PathLike
from pathlib import Path


def write_atomically(path: str | PathLike[str], data: bytes | str) -> None:
    """Write `data` (text as UTF-8) to `path`, making its folders if need be."""
    target = Path(path).resolve()  # a link stays a link, to the new content
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile, whose files only their owner may read.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():  # before the data, which may be private
                shutil.copymode(target, draft)
            file.write(data.encode(errors="backslashreplace") if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
