"""Whatever a standard library writes in an input format is read back as it was, however batches are cut."""

import csv
import io
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets_tests.support.project import ORDINARY, TINY, Project

pytestmark = pytest.mark.slow

CHARACTERS = st.sampled_from(list('ab ,;"\\{}[]:\n\t')) | st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")
TEXTS = st.lists(st.text(CHARACTERS).map(lambda text: f"x{text}x"), min_size=1, max_size=8)


def as_csv(texts):
    table = io.StringIO()
    csv.writer(table).writerows([("n", "text"), *enumerate(texts)])
    return table.getvalue()


def as_parquet(texts):
    table = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), table, row_group_size=3)
    return table.getvalue()


WRITERS = {
    "a.jsonl": lambda texts: "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in texts),
    "a.json": lambda texts: json.dumps([{"text": text} for text in texts], indent=1),
    "a.csv": as_csv,
    "a.parquet": as_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
@given(texts=TEXTS, sizes=st.sampled_from([ORDINARY, TINY]))
@settings(max_examples=6)
def test_any_texts_come_back_from_the_token_files(tokenizer_file, name, texts, sizes):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), tokenizer_file)
        project.write(f"a/{name}", WRITERS[name](texts))
        assert project.build(sizes=sizes).texts() == texts
