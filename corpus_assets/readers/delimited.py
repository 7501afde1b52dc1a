"""CSV and TSV with a header row."""

import csv
import itertools
from collections.abc import Iterator

import numpy as np

from corpus_assets.kernels.boundaries import QUOTED, csv_cuts
from corpus_assets.readers.fields import NOT_UTF8
from corpus_assets.readers.files import Records, Span, UnreadableFile, open_text
from corpus_assets.readers.separators import split_records, without_blanks
from corpus_assets.readers.settings import Files

_DELIMITERS = ",;\t|"
_MAX_HEADER_BYTES = 1 << 20


def read_delimited(span: Span, settings: Files, fields: list[str], batch_bytes: int) -> Iterator[Records]:
    csv.field_size_limit(2**31 - 1)  # records are limited before they are parsed
    with open_text(span.file, settings) as stream:
        head = stream.read(_MAX_HEADER_BYTES).lstrip(b"\r\n")
        delimiter = settings.delimiter
        if head[:4] == b"sep=" and head[5:6] in b"\r\n":  # Excel's hint
            delimiter, head = delimiter or chr(head[4]), head[5:].lstrip(b"\r\n")
        delimiter = delimiter or _delimiter_of(head, span.file.format, fields[0])
        quoted = settings.quoted is not False
        names = next(iter(head.splitlines()), b"").split(delimiter.encode())[1:]
        padded = bool(names) and all(name.startswith(b" ") for name in names)  # typed as "a, b, c"
        state = np.zeros(1, np.int64)
        unread = [head]

        def cut(block: bytes, last: bool) -> tuple[np.ndarray, np.ndarray, int]:
            cuts = csv_cuts(np.frombuffer(block, np.uint8), state, ord(delimiter), quoted, padded)
            if last and state[0] == QUOTED:
                raise UnreadableFile("a quote is never closed; replace the file, or set quoted: false if it has none")
            return cuts, cuts + 1, len(block)

        def read(count: int) -> bytes:
            return unread.pop() if unread else stream.read(count)

        header: list[str] = []
        for rows, problems in without_blanks(split_records(read, cut, settings.max_record_bytes, batch_bytes)):
            table: list[list[str]] = []
            found: dict[int, str] = {}
            for row in range(len(rows)):
                cells, problem = _cells(rows[row].tobytes(), delimiter, quoted, padded)
                problem = problems.get(row, problem)
                if not problem and len(cells) > 1 and not any(cells):
                    continue  # how a spreadsheet saves an empty row
                if not header:
                    if problem:
                        raise UnreadableFile(f"its header cannot be read: {problem}")
                    header = _as_mapped([name.strip() for name in cells], fields)
                    if twice := [field for field in fields if header.count(field) > 1]:
                        raise UnreadableFile(f"its header has the column {twice[0]!r} twice; rename one")
                    continue
                if not problem and (len(cells) < len(header) or any(cells[len(header) :])):
                    problem = f"it has {len(cells)} fields, and the header has {len(header)}; check the quoting"
                if delimiter == "\t" and settings.quoted is None and _looks_like_rows(rows[row].tobytes(), len(header)):
                    raise UnreadableFile(
                        "a quote opens a field that holds whole rows, so quotes may be plain text here; "
                        "set quoted to false if they are, or else to true"
                    )
                if problem:
                    found[len(table)] = problem
                table.append([""] * len(header) if problem else cells)
            columns = {name: [cells[at] for cells in table] for at, name in enumerate(header) if name in fields}
            yield Records(len(table), columns, header, found)


def _as_mapped(names: list[str], fields: list[str]) -> list[str]:
    """A column `Text` stands for the field `text`, unless there is one of just that name."""
    spelling = {field.casefold(): field for field in fields if field not in names}
    return [name if name in fields else spelling.get(name.casefold(), name) for name in names]


def _looks_like_rows(record: bytes, columns: int) -> bool:
    lines = record.splitlines()
    return len(lines) > 1 and columns > 1 and all(line.count(b"\t") == columns - 1 and line[0] != 9 for line in lines)


def _delimiter_of(head: bytes, format: str, field: str) -> str:
    """The one that makes `field` a column of the header, or else the most columns."""
    line = next(iter(head.splitlines()), b"")

    def fit(delimiter: str) -> tuple[bool, int]:
        names = _as_mapped([name.strip() for name in _cells(line, delimiter, True)[0]], [field])
        return field in names, len(names)

    return max(itertools.chain("\t" if format == "tsv" else "", _DELIMITERS), key=fit)


def _cells(record: bytes, delimiter: str, quoted: bool, padded: bool = False) -> tuple[list[str], str | None]:
    try:
        lines = [record.decode().replace("\r\n", "\n")]
        quote = '"' if quoted else None
        return next(csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=padded, strict=True)), None
    except UnicodeDecodeError:
        return [], NOT_UTF8
    except csv.Error as error:
        return [], f"its quoting is broken ({error}); set quoted: false if quotes are plain text here"
