"""The text of Jupyter notebooks."""

import json

import pytest

from corpus_assets.extraction.notebooks import notebook_text
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets_tests.readers.files import cell, notebook


def test_cells_come_in_order_with_their_lines():
    code = 'x = 1 + \\\n    2\n\ny = """\n```\n"""'
    cells = [cell("markdown", "# Level\n\nif a<b"), cell("code", code), cell("code", ""), cell("raw", "End")]
    assert notebook_text(notebook(*cells)) == f"# Level\n\nif a<b\n\n````python\n{code}\n````\n\nEnd"


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ({"text": ["10%\r100%\n", "\x1b[1mdone\x1b[0m\n"]}, "100%\ndone"),
        ({"data": {"text/plain": ["3"], "text/html": ["<b>3</b>"]}}, "3"),
        ({"ename": "KeyError", "evalue": "'a'", "traceback": ["..."]}, "KeyError: 'a'"),
        ({"data": {"text/plain": ["<Figure>"], "image/png": "AAAA"}}, None),
        ({"text": "step\n" * 5000}, None),
    ],
)
def test_short_outputs_in_text_follow_their_cell(output, shown):
    expected = "```python\nf()\n```" + (f"\n\n```output\n{shown}\n```" if shown else "")
    assert notebook_text(notebook(cell("code", "f()", output))) == expected


def test_an_embedded_picture_is_cut_short():
    picture = cell("markdown", f"![a](data:image/png;base64,{'A' * 999}) b")
    assert notebook_text(notebook(picture)) == "![a](data:image/png;base64,...) b"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_version_3_is_read_as_editors_save_it(encoding):
    cells = [{"cell_type": "heading", "level": 2, "source": "É"}, {"cell_type": "code", "input": ["a\r\n", "b"]}]
    saved = json.dumps({"worksheets": [{"cells": cells}]}, ensure_ascii=False).encode(encoding)
    assert notebook_text(saved) == "## É\n\n```\na\nb\n```"


@pytest.mark.parametrize(("data", "cause"), [(b'{"cells": [', "not valid JSON"), (b"[1]", "not a Jupyter notebook")])
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(ParseError, match=cause):
        notebook_text(data)
