"""The same records, as users really save them."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets_tests.support.text import documents

TEXTS = [*documents(40, words=(5, 30)), 'a "quoted", text; with\ttabs\nand [two {lines', "中文 😀 café \\ ]"]
ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS).encode()


def delimited(**options):
    stream = io.StringIO()
    csv.writer(stream, **options).writerows([["id", "text"], *enumerate(TEXTS)])
    return stream.getvalue().encode()


def parquet(table=None, **options):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS) if table is None else table, stream, row_group_size=7, **options)
    return stream.getvalue()


def arrow(opener):
    stream, table = io.BytesIO(), pa.Table.from_pylist(ROWS)
    with opener(stream, table.schema) as writer:
        writer.write_table(table, 9)
    return stream.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


SAME_RECORDS = {
    "plain.jsonl": JSONL,
    "UPPER.NDJSON": JSONL,
    "lines.json": JSONL.rstrip(),
    "windows.jsonl": b"\xef\xbb\xbf" + JSONL.replace(b"\n", b"\r\n \r\n"),
    "nan.jsonl": "".join(json.dumps(row | {"score": float("nan") if row["id"] % 2 else [{}]}) + "\n" for row in ROWS),
    "late.jsonl": "".join(json.dumps(row | ({"new": 1} if row["id"] > 30 else {})) + "\n" for row in ROWS),
    "array.json": json.dumps(ROWS),
    "pretty.json": b"\xef\xbb\xbf\n" + json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode(),
    "members.jsonl.gz": gzip.compress(JSONL[:99]) + gzip.compress(JSONL[99:]),
    "frames.jsonl.zst": zstd(JSONL[:99]) + zstd(JSONL[99:]),
    "a.jsonl.bz2": bz2.compress(JSONL),
    "a.JSON.XZ": lzma.compress(json.dumps(ROWS).encode()),
    "comma.csv": delimited(),
    "excel.CSV": b"\xef\xbb\xbfsep=;\r\n"
    + delimited(delimiter=";", lineterminator="\n").replace(b"\n", b"\r\n")
    + b";\r\n\r\n",
    "semicolon.csv.gz": gzip.compress(delimited(delimiter=";", quoting=csv.QUOTE_ALL)),
    "typed.csv": "Id, Text\n" + "".join('1, "{}"\n'.format(text.replace('"', '""')) for text in TEXTS),
    "tabs.tsv": delimited(delimiter="\t"),
    "a.parquet": parquet(),
    "dictionary.parquet": parquet(pa.table({"text": pa.array(TEXTS).dictionary_encode()})),
    "binary.parquet": parquet(pa.table({"text": [text.encode() for text in TEXTS]})),
    "view.parquet": parquet(pa.table({"text": pa.array(TEXTS, pa.string_view())})),
    "stream.arrow": arrow(pa.ipc.new_stream),
    "file.arrow": arrow(pa.ipc.new_file),
    "spaces é [1].jsonl": JSONL,
}
