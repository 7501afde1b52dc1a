"""The text of Word files."""

import pytest

from corpus_assets.extraction import packages
from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.extraction.word.document import docx_text
from corpus_assets_tests.readers.files import docx, paragraph, run
from corpus_assets_tests.support.downloads import zipped

RAISED = '<w:vertAlign w:val="superscript"/>'


def field(event):
    return f'<w:r><w:fldChar w:fldCharType="{event}"/></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def item(text, depth=0, list_id=1):
    return paragraph(text, properties=f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>')


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (["请", run("不", "<w:b/>"), "要 a<b && c>d"], "请不要 a<b && c>d"),
        (["10", run("-", RAISED), run("12", RAISED), " m"], "10^-12 m"),
        (
            ["Do ", "<w:del><w:r><w:delText>not </w:delText></w:r></w:del>", f"<w:ins>{run('now ')}</w:ins>", "go"],
            "Do now go",
        ),
        ([f"<w:moveFrom>{run('b ')}</w:moveFrom>", "a ", f"<w:moveTo>{run('b')}</w:moveTo>"], "a b"),
        (
            ["Pay ", run("ten", "<w:strike/>"), run(" hidden", "<w:vanish/>"), run(" six", '<w:vanish w:val="0"/>')],
            "Pay ~~ten~~ six",
        ),
        (
            [
                "See ",
                field("begin"),
                "<w:r><w:instrText>REF a</w:instrText></w:r>",
                field("separate"),
                "4",
                field("end"),
            ],
            "See 4",
        ),
        (
            ["a", "<w:r><w:tab/></w:r>", "b", "<w:r><w:br/></w:r>", "c", "<w:r><w:noBreakHyphen/></w:r>", "d"],
            "a b\nc-d",
        ),
        (["5 ", '<w:r><w:sym w:font="Symbol" w:char="F06D"/><w:sym w:font="Symbol" w:char="F0B3"/></w:r>'], "5 μ≥"),
        (["So ", '<w:r><w:object><OLEObject ProgID="Equation.3"/></w:object></w:r>', " holds"], "So [formula] holds"),
        ([f"<w:hyperlink><w:sdt><w:sdtContent>{run('inside')}</w:sdtContent></w:sdt></w:hyperlink>"], "inside"),
        ([f"<m:oMath><m:f><m:num>{math(1)}</m:num><m:den>{math(2)}</m:den></m:f></m:oMath>"], r"$\frac{1}{2}$"),
        ([f"<m:oMath><m:sSup><m:e>{math('a+b')}</m:e><m:sup>{math(2)}</m:sup></m:sSup></m:oMath>"], "${a+b}^{2}$"),
        ([f"<m:oMath><m:d><m:e><m:rad><m:deg/><m:e>{math('x')}</m:e></m:rad></m:e></m:d></m:oMath>"], r"$(\sqrt{x})$"),
    ],
)
def test_a_paragraph_keeps_what_its_reader_sees(runs, text):
    assert docx_text(docx(paragraph(*runs))) == text


def test_a_deleted_paragraph_end_joins_and_a_text_box_comes_once():
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    forms = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    drawing = f"<w:r><mc:AlternateContent>{forms}</mc:AlternateContent></w:r>"
    joined = paragraph("One ", properties="<w:rPr><w:del/></w:rPr>")
    assert docx_text(docx(joined, paragraph("sentence", drawing, "."))) == "One sentence.\n\nBoxed"


def test_styles_make_headings_and_code_in_any_language():
    styles = '<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>'
    styles += '<w:style w:styleId="Q"><w:name w:val="Source Code"/></w:style>'
    code = [paragraph(line, properties='<w:pStyle w:val="Q"/>') for line in ("if x:", "    y")]
    heading = paragraph("Wehr", properties='<w:pStyle w:val="berschrift2"/>')
    assert docx_text(docx(heading, *code, styles=styles)) == "## Wehr\n\n```\nif x:\n    y\n```"


def test_lists_have_the_labels_that_word_shows():
    formats = [("decimal", "%1."), ("lowerRoman", "%1(%2)"), ("bullet", "o")]
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (style, label) in enumerate(formats)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{key}"><w:abstractNumId w:val="0"/>{more}</w:num>' for key, more in [(1, ""), (2, restart)]
    )
    blocks = [
        item("a"),
        item("b", 1),
        item("c", 1),
        item("d", 2),
        paragraph("e"),
        item("f"),
        item("g", 1),
        item("h", 0, 2),
    ]
    text = "1. a\n   - 1(i) b\n   - 1(ii) c\n     - d\n\ne\n\n2. f\n   - 2(i) g\n1. h"
    assert docx_text(docx(*blocks, numbering=numbering)) == text


def test_a_table_keeps_empty_and_merged_cells_and_loses_deleted_rows():
    def row(*texts, first="", properties=""):
        cells = [f"<w:tc>{first if not place else ''}{paragraph(*text)}</w:tc>" for place, text in enumerate(texts)]
        return f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(cells)}</w:tr>"

    rows = [row("a", "", "c"), row("x", "y", "z", properties="<w:del/>")]
    rows.append(row("d", "f", first='<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>'))
    assert docx_text(docx(f"<w:tbl>{''.join(rows)}</w:tbl>")) == "| a |  | c |\n| d |  | f |"


def test_notes_follow_the_text_under_their_marks():
    body = paragraph("In 2020", '<w:r><w:footnoteReference w:id="5"/><w:endnoteReference w:id="5"/></w:r>')
    notes = {
        f"{kind}s": f'<w:{kind} w:id="5">{paragraph(f"The {kind}.")}</w:{kind}>' for kind in ("footnote", "endnote")
    }
    assert docx_text(docx(body, **notes)) == "In 2020[^1][^2]\n\n[^1]: The footnote.\n\n[^2]: The endnote."


def test_what_cannot_be_read_is_named(monkeypatch):
    assert "encrypted" in docx_text(b"\xd0\xcf\x11\xe0" + bytes(500)).cause
    with pytest.raises(ParseError, match="cut short"):
        docx_text(docx(paragraph("a"))[:-30])
    with pytest.raises(ParseError, match="XML entities"):
        docx_text(zipped({"word/document.xml": '<!DOCTYPE d [<!ENTITY a "b">]><d><body>&a;</body></d>'}))
    monkeypatch.setattr(packages, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(ParseError, match="unpacks to over 1,000"):
        docx_text(docx(paragraph("a" * 1000)))


def test_a_field_that_never_ends_is_named_and_a_drop_down_gives_its_choice():
    with pytest.raises(ParseError, match="never ends"):
        docx_text(docx(paragraph(field("begin") + run("Lost."))))
    choices = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="low"/><w:listEntry w:val="high"/></w:ddList>'
    drop_down = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{choices}</w:ffData></w:fldChar></w:r>{field("end")}'
    assert docx_text(docx(paragraph(run("It is ") + drop_down))) == "It is high"
