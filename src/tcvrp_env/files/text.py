"""From a file's bytes to its lines, rows or JSON, and messages that point back into it."""

import csv
import json
import re
import unicodedata
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tcvrp_env.errors import InputError

type FilePath = str | PathLike[str]

MAX_FILE_MEGABYTES = 256
MAX_TITLE_ROWS = 30  # above a header
_DELIMITERS = (",", ";", "\t", "|")
_DIALECT_LINES, _DIALECT_LINE_LENGTH = 40, 400
_LONGEST_QUOTE = 60


class FileWarning(UserWarning):
    """A file was read, but part of it was not used or had to be guessed."""


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(ABC):
    """Rows of cells, and messages that point back at them."""

    path: Path
    delimiter: str
    line_word = "line"
    is_grid = False  # a cell cannot slip into another column

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Those that are not blank, with their cells stripped."""

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', {self.line_word} {line}' if line else ''}: {message}")

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}", FileWarning, stacklevel=2)


class TextFile(Table):
    """A file's text, whatever its encoding and line ends."""

    def __init__(self, path: FilePath, if_binary: str = "it is not a text file") -> None:
        import chardet

        self.path = Path(path)
        if (megabytes := self.path.stat().st_size / 1e6) > MAX_FILE_MEGABYTES:
            raise self.error(f"it has {megabytes:,.0f} MB; the limit is {MAX_FILE_MEGABYTES} MB")
        data = self.path.read_bytes()
        # All the bytes count, since the only accent may be in the last row.
        encoding = chardet.detect(
            data,
            max_bytes=len(data) + 1,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            no_match_encoding=None,
        )["encoding"]
        if encoding is None:
            raise self.error(if_binary)
        try:
            text = data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeError as error:
            raise self.error(f"its text is damaged: {error}") from None
        self.text = unicodedata.normalize("NFC", text)  # so that ids match between files
        if (nul := text.find("\0")) >= 0:
            raise self.error("its text is damaged: a NUL byte", text.count("\n", 0, nul) + 1)
        if not self.text or self.text.isspace():
            raise self.error("it is empty")
        if not self.text.isascii() and not encoding.lower().startswith("utf"):
            self.warn(f"read as {encoding}; if names look wrong, save it as UTF-8")

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are neither blank nor comments, stripped, with their numbers."""
        for number, line in enumerate(self._all_lines(), 1):
            if (stripped := line.strip()) and not stripped.startswith("#"):
                yield number, stripped

    def rows(self) -> Iterator[Row]:
        reader = csv.reader(
            self._all_lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        line = 1
        try:
            for cells in reader:
                if any(stripped := [cell.strip() for cell in cells]):
                    yield Row(line, stripped)
                line = reader.line_num + 1
        except csv.Error as error:
            raise self.error(f"the row is not valid CSV, check its quotes: {error}", line) from None

    @cached_property
    def delimiter(self) -> str:  # type: ignore[override]
        lines = (line[:_DIALECT_LINE_LENGTH] for _, line in self.lines())
        sample = "\n".join(islice(lines, _DIALECT_LINES))
        candidates = [mark for mark in _DELIMITERS if mark in sample]
        if len(candidates) == 1:
            return candidates[0]
        import clevercsv  # slow to import, so only where there is a choice to make

        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
        if dialect is None or not dialect.delimiter:
            raise self.error("found no columns separated by commas, semicolons or tabs")
        return str(dialect.delimiter)

    @property
    def is_json(self) -> bool:
        return bool(re.match(r'\s*(\{|\[\s*[\[{"])', self.text))

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise self.error(f"it is not valid JSON: {error.msg}", error.lineno) from None
        except (ValueError, RecursionError) as error:
            raise self.error(f"it is not valid JSON: {error}") from None

    def _all_lines(self) -> Iterator[str]:
        return (match[0] for match in re.finditer(r".*\n|.+", self.text))


def quoted(value: object) -> str:
    """A user's value as it goes into a message: on one line, and not too long."""
    shown = repr(value)
    return shown if len(shown) <= _LONGEST_QUOTE else f"{shown[:_LONGEST_QUOTE]}..."
