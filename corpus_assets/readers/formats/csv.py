"""Reads CSV, skipping any titles, comments and other header rows above the header."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from corpus_assets.kernels.boundaries import QUOTED, csv_cuts
from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.fields import NOT_UTF8, REMARK, TEXT_NAMES
from corpus_assets.readers.protocol import Division, Reader, Records, Request
from corpus_assets.readers.separators import Cutter, read_between, spaced, split_records, without_blanks

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 100  # the header must be among the first half of these
_SCAN_BYTES = 4 << 20
_NOT_A_NAME = re.compile(r"(?s)[-+]?[\d.,]+|.{81,}|\w+://.*")
_PLAIN_NAME = re.compile(r"([\w.-]*\w)?")  # pandas leaves its index column unnamed
_PLAIN_HEADER = re.compile(rb'(\xef\xbb\xbf)?"?[\w.]{0,40}"?([,;\t])("?[A-Za-z_][\w.]{0,40}"?(\2|(?=\r?\n)))+\r?\n')


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    padded: bool = False  # typed as "a, b, c"

    def cutter(self) -> Cutter:
        state = np.zeros(1, np.int64)

        def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
            cuts = csv_cuts(np.frombuffer(block, np.uint8), state, ord(self.delimiter), self.quoted, self.padded)
            if last and state[0] == QUOTED:
                raise UnreadableFile("a quote is never closed; replace the file, or set quoted: false if it has none")
            return cuts, cuts + 1, len(block)

        return cut

    def cells(self, record: bytes) -> tuple[list[str], str | None]:
        """Parse a record, and return its cells and None, or no cells and the reason why it cannot be parsed."""
        try:
            lines, quote = [record.decode().replace("\r\n", "\n")], '"' if self.quoted else None
            rows = csv.reader(
                lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=self.padded, strict=True
            )
            return next(rows), None
        except UnicodeDecodeError:
            return [], NOT_UTF8
        except csv.Error as error:
            return [], f"its quoting is broken ({error}); set quoted: false if quotes are plain text here"


class _Row(NamedTuple):
    """Holds one of a file's first rows, as a candidate for its header."""

    names: list[str]  # its cells, as they would be named in a header
    problem: str | None
    raw: bytes
    end: int
    start: int = 0
    cells: tuple[str, ...] = ()  # in the file's own case


class _Header(NamedTuple):
    dialect: _Dialect
    names: list[str]
    end: int  # counted from the start of the text


class Csv(Reader):
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)
    version = 3
    delimiters: ClassVar[str] = ",;\t|"  # the likeliest first

    delimiter: Annotated[str, Field(min_length=1, max_length=1, pattern=r"^[\x01-\x7f]$")] | None = None
    """The character between cells; by default the comma, semicolon, tab or bar that makes the text field a column."""
    quoted: bool | None = None
    """Whether quotes enclose cells or are plain text; a TSV that could be either needs this set."""
    header: bool = True
    """Whether one of the first 50 rows is a header; without one, the columns are named 0, 1, 2."""

    @classmethod
    def recognizes(cls, head: bytes) -> bool:
        """Recognize CSV by a first line of several plain names, above rows with as many cells."""
        if not (names := _PLAIN_HEADER.match(head)):
            return False
        rows = list(itertools.islice(_rows(head, 0, _Dialect(names[2].decode(), True), []), 10))
        whole = rows if len(rows) < 3 else rows[:-1]  # the head may end within a row
        return _names_text(rows[0], "") if len(rows) < 4 else {len(row.names) for row in whole} == {len(rows[0].names)}

    @classmethod
    def draft(cls, request: Request) -> dict[str, Any]:
        header = cls()._header(request.content.open_text().read(_HEAD_BYTES), [""])
        names = header.names if header else []
        is_data = any(len(name) > 80 for name in names) and not any(name.lower() in TEXT_NAMES for name in names)
        return {"header": False} if is_data else {}

    def read(self, request: Request) -> Iterator[Records]:
        csv.field_size_limit(2**31 - 1)  # records are limited before they are parsed
        stream, header = self._open_at_first_record(request)
        if not header:
            return
        dialect, names, _ = header
        wanted = {name: at for at, name in enumerate(names) if name and (request.all_fields or name in request.fields)}
        read = stream.read if request.whole else read_between(stream, request.start, request.stop or 0)
        batches = split_records(read, dialect.cutter(), request.max_record_bytes, request.batch_bytes)
        yield Records(0, dict.fromkeys(wanted, []), names)  # so that a file of no rows has its header checked too
        for rows, oversized in without_blanks(batches):
            table: list[list[str]] = []
            problems, skipped = dict[int, str](), dict[int, str]()
            for row in range(len(rows)):
                raw = rows[row].tobytes()
                cells, problem = dialect.cells(raw)
                problem = oversized.get(row, problem)
                if not problem and len(cells) > 1 and not any(cells):
                    continue  # how a spreadsheet saves an empty row
                if not problem and len(cells) < len(names) and raw.startswith((b"#", b"```")):
                    skipped[len(table)] = REMARK
                    table.append([""] * len(names))
                    continue
                if not problem and (len(cells) < len(names) or any(cells[len(names) :])):
                    problem = f"it has {len(cells)} fields, and the header has {len(names)}; check the quoting"
                if dialect.delimiter == "\t" and self.quoted is None and _looks_like_rows(raw, len(names)):
                    raise UnreadableFile(
                        "a quote opens a field that holds whole rows, so quotes may be plain text here; "
                        "set quoted to false if they are, or else to true"
                    )
                if problem:
                    problems[len(table)] = problem
                table.append([""] * len(names) if problem else cells)
            columns = {name: [cells[at] for cells in table] for name, at in wanted.items()}
            yield Records(len(table), columns, names, problems, skipped)

    def divide(self, request: Request, size: int) -> Division | None:
        stream, header = self._open_at_first_record(request)
        if not header:
            return None
        cut, start, stop = header.dialect.cutter(), stream.tell(), request.content.stored.size
        cuts = (at + cut(stream.read(_SCAN_BYTES), False)[1] for at in range(start, stop, _SCAN_BYTES))
        return Division(spaced(cuts, start, stop, size))

    def _open_at_first_record(self, request: Request) -> tuple[io.BufferedReader, _Header | None]:
        header = self._header(request.content.open_text().read(_HEAD_BYTES), request.fields)
        stream = request.content.open_text()
        stream.read(header.end if header else 0)
        return stream, header

    def _header(self, head: bytes, fields: list[str]) -> _Header | None:
        """Find the header row and the dialect in the head of a file, or return None if it has no rows.

        The delimiter is the one that makes the first of `fields` a column, or else the one that gives the most columns.
        """
        hint = re.match(rb"[\r\n]*sep=([\x01-\x7f])[\r\n]", head)  # Excel's
        candidates = []
        for delimiter in self.delimiter or (hint[1].decode() if hint else self.delimiters):
            dialect = _Dialect(delimiter, self.quoted is not False)
            if rows := list(itertools.islice(_rows(head, hint.end() if hint else 0, dialect, fields), _HEAD_ROWS)):
                row = _header_among(rows, fields[0]) if self.header else _numbered(rows[0])
                regular = 2 * sum(len(other.names) == len(row.names) for other in rows if other.end > row.end)
                fits = regular >= sum(other.end > row.end for other in rows)
                candidates.append(((_names_text(row, fields[0]), fits, len(row.names)), dialect, row))
        if not candidates:
            return None
        _, dialect, row = max(candidates, key=lambda candidate: candidate[0])
        if row.problem:
            raise UnreadableFile(f"its header cannot be read: {row.problem}")
        if twice := [field for field in fields if field and row.names.count(field) > 1]:
            raise UnreadableFile(f"its header has the column {twice[0]!r} twice; rename one")
        later = row.raw.split(dialect.delimiter.encode())[1:]
        padded = bool(later) and all(name.startswith(b" ") for name in later)
        return _Header(dialect._replace(padded=padded), row.names, row.end)


def _rows(head: bytes, start: int, dialect: _Dialect, fields: list[str]) -> Iterator[_Row]:
    """Yield the non-blank rows of `head`.

    A cell such as `Text` is renamed to the field `text`, unless its row also has that exact spelling.
    """
    dialect = dialect._replace(padded=dialect.delimiter != " ")
    ends = (start + dialect.cutter()(head[start:], False)[1]).tolist()
    for begin, end in itertools.pairwise(
        [start, *ends, len(head)] if len(head) < _HEAD_BYTES or not ends else [start, *ends]
    ):
        raw = head[begin:end].rstrip(b"\r\n")
        cells, problem = dialect.cells(raw)
        cells = [cell.strip() for cell in cells]
        if problem or any(cells):
            spelling = {field.casefold(): field for field in fields if field not in cells}
            names = [cell if cell in fields else spelling.get(cell.casefold(), cell) for cell in cells]
            yield _Row(names, problem, raw, end, begin, tuple(cells))


def _numbered(first: _Row) -> _Row:
    """Make a header of column numbers for a file that has none."""
    return _Row(list(map(str, range(len(first.names)))), first.problem, b"", first.start)


def _text_columns(row: _Row, field: str) -> list[int]:
    """List the columns in which a row names `field`, or a usual text field if `field` is empty, in any case."""
    return [at for at, name in enumerate(row.names) if (name == field if field else name.lower() in TEXT_NAMES)]


def _names_text(row: _Row, field: str) -> bool:
    return bool(_text_columns(row, field))


def _names_text_exactly(row: _Row, field: str) -> bool:
    return field in row.cells if field else any(cell in TEXT_NAMES for cell in row.cells)


def _header_among(rows: list[_Row], field: str) -> _Row:
    """Choose the header: the first row of full width that names `field`, or else the first row of full width."""
    widths = Counter(len(row.names) for row in rows if not row.problem and not row.raw.startswith(b"#"))
    width = max(widths, key=lambda cells: (widths[cells], cells), default=0)
    leading = rows[: _HEAD_ROWS // 2]
    named = [row for row in leading if _names_text(row, field)]
    full = [row for row in leading if len(row.names) >= width]
    for row in named:
        if len(row.names) >= width and (row is full[0] or _is_lower_header(row, rows, width)):
            lower = (other for other in named if other.end > row.end and _is_lower_header(other, rows, width))
            return next((other for other in lower if width > 1 and _replaces(other, row, rows, field)), row)
    if named and named[0] is rows[0] and len(rows[0].names) > 1:
        return rows[0]  # the rows are wider than their header, so each will be reported as unreadable
    filled = [row for row in full if not row.raw.startswith(b"#") and all(row.names[1:width])]
    return rows[0] if rows[0].problem or not full else (filled or full)[0]


def _replaces(lower: _Row, upper: _Row, rows: list[_Row], field: str) -> bool:
    """Tell whether `lower` is the real header below a title or labels, when both rows name `field`.

    An exact match always stays the header, since a row below it may be data, such as the title "Content".
    """
    if _names_text_exactly(upper, field):
        return False
    if _text_columns(lower, field) == _text_columns(upper, field) and rows.index(lower) == rows.index(upper) + 1:
        return lower.cells != upper.cells
    return _names_text_exactly(lower, field) and all(map(_PLAIN_NAME.fullmatch, lower.cells))


def _is_lower_header(row: _Row, rows: list[_Row], width: int) -> bool:
    """Tell whether `row` is a header below other rows, rather than data that happens to spell a field's name."""
    above = [other for other in rows if other.end < row.end and not other.raw.startswith(b"#")]
    below = [other for other in rows if other.end > row.end]
    if any(map(_NOT_A_NAME.fullmatch, row.names)) or not below:
        return False
    if width > 1 and sum(len(other.names) >= width and all(other.names) for other in above) > 2:
        return False
    recurs = any(name and name == cell for other in below for name, cell in zip(row.names, other.names, strict=False))
    return not recurs


def _looks_like_rows(record: bytes, columns: int) -> bool:
    lines = record.splitlines()
    return len(lines) > 1 and columns > 1 and all(line.count(b"\t") == columns - 1 and line[0] != 9 for line in lines)
