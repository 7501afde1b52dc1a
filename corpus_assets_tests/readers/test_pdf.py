"""The text of PDFs, from glyphs in known places."""

import textwrap

import pytest

from corpus_assets.extraction.parser_process import ParseError
from corpus_assets.extraction.pdf.document import pdf_text
from corpus_assets.extraction.pdf.hyphens import LineJoiner
from corpus_assets_tests.readers.files import Drawn, column, pdf

FIRST = (
    "The keeper walks down to the sluice before breakfast and writes the height of the water in a green book, which "
    "his father began in the year of the great frost and which now fills a whole shelf in the hall of the cottage."
)
SECOND = (
    "Barges come less often than they did when the quarry was open, and most of the boats that pass in summer are "
    "hired by the week by people who have never worked a lock and are glad of his help with the heavy gates."
)
LEFT, RIGHT = column(textwrap.wrap(FIRST, 42)), column(textwrap.wrap(SECOND, 42), x=320)


@pytest.mark.parametrize(
    "drawn",
    [LEFT + RIGHT, RIGHT + LEFT, sorted(LEFT + RIGHT, key=lambda line: line.y), (LEFT + RIGHT)[::-1]],
    ids=["by column", "right first", "across the page", "backward"],
)
def test_two_columns_are_read_in_order_however_they_are_drawn(drawn):
    title = Drawn(200, 160, "A Year at the Upper Lock", 18)
    assert pdf_text(pdf([*drawn, title])) == f"# A Year at the Upper Lock\n\n{FIRST}\n\n{SECOND}"


def test_the_lines_of_narrow_columns_are_joined():
    page = [Drawn(60, 170, "Locks", 18), *column(textwrap.wrap(FIRST, 24)), *column(textwrap.wrap(SECOND, 24), x=200)]
    assert pdf_text(pdf(page)) == f"# Locks\n\n{FIRST}\n\n{SECOND}"


def test_a_paragraph_runs_on_past_heads_page_numbers_and_footnotes():
    lines, pages = textwrap.wrap(f"{FIRST[:-1]} and {SECOND.lower()}", 60), []
    for number in range(4):
        head = [Drawn(60, 40, f"Section {'ABCD'[number]}"), Drawn(500, 40, str(number + 11))]
        footer = Drawn(200, 770, f"Canal Trust, page {number + 1} of 4")
        pages.append([*head, *column(lines[2 * number : 2 * number + 2], y=90), footer])
    pages[0].append(Drawn(60, 700, "1 In feet and inches.", 8))
    assert pdf_text(pdf(*pages)) == " ".join(lines) + "\n\n1 In feet and inches."


def test_numbered_headings_and_footnotes_are_not_taken_for_running_heads():
    names = ["Gates", "Paddles", "Weirs"]
    pages = [
        [Drawn(60, 60, f"Step {number}", 16), *LEFT, Drawn(60, 760, str(number), 8), Drawn(75, 760, name, 8)]
        for number, name in enumerate(names, 1)
    ]
    text = pdf_text(pdf(*pages))
    assert all(f"# Step {number}" in text and name in text for number, name in enumerate(names, 1))


@pytest.mark.parametrize(("opening", "body"), [("Gauge {} is dry", []), ("Gauge {} was read at noon.", LEFT)])
def test_pages_that_open_alike_keep_their_text(opening, body):
    text = pdf_text(pdf(*([Drawn(60, 70, opening.format(number)), *body] for number in range(3))))
    assert all(opening.format(number) in text for number in range(3))


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["the measure-", "ments of it"], "the measurements of it"),
        (["it is there-", "fore true"], "it is therefore true"),
        (["it is a well-", "known fact"], "it is a well-known fact"),
        (["the state-of-", "the-art one"], "the state-of-the-art one"),
        (["it is the anti-", "Roman party"], "it is the anti-Roman party"),
        (["of the pre-", "and post-war years"], "of the pre- and post-war years"),
        (["pages 10-", "12 of it"], "pages 10-12 of it"),
        (["to re-cover it and to re-", "cover that"], "to re-cover it and to re-cover that"),
        (["die Wasser-", "stände der ITP-", "Prüfung"], "die Wasserstände der ITP-Prüfung"),
        (["at https://www.", "example.org/a/", "b today"], "at https://www.example.org/a/b today"),
        (["a pause -", "and more"], "a pause - and more"),
        (["村民每天", "测量水位"], "村民每天测量水位"),
    ],
)
def test_a_hyphen_at_a_line_end_goes_unless_it_is_the_words_own(lines, joined):
    assert LineJoiner(lines).join(lines) == joined


def test_hyphens_ligatures_and_accents_are_mended_on_the_page():
    lines = column(["The keeper will @ll the basin and take all the measure-", "ments by noon."], font="L")
    accent = [Drawn(60, 260, "caf"), Drawn(74.5, 260, "#", font="L"), Drawn(73.4, 260, "e")]
    assert (
        pdf_text(pdf(lines + accent)) == "The keeper will fill the basin and take all the measurements by noon.\n\ncafé"
    )


def test_raised_and_lowered_text_is_marked():
    page = [Drawn(60, 200, "10"), Drawn(71.2, 196, "6", 7), Drawn(78, 200, "l of H")]
    page += [Drawn(101.5, 202, "2", 7), Drawn(105.5, 200, "O")]
    assert pdf_text(pdf(page)) == "10^6 l of H_2O"


def test_code_lists_and_addresses_keep_their_lines():
    code = ["def level(x):", "    if x:   # dry", "", "        return 1"]
    page = column(textwrap.wrap(FIRST, 90)) + column(code, y=260, font="C")
    page += column(["• open the gate", "• wait", "", "1. Fill it", "2. Leave", "", "Upper Lock", "Mill Lane"], y=340)
    lists = "- open the gate\n- wait\n1. Fill it\n2. Leave\n\nUpper Lock\nMill Lane"
    assert pdf_text(pdf(page)) == f"{FIRST}\n\n```\n" + "\n".join(code) + f"\n```\n\n{lists}"


def test_a_last_column_that_reads_like_running_text_stays_in_its_table():
    rows = [
        ["gate", "opened by the keeper at six", "when the barges are waiting"],
        ["weir", "cleared by his son at noon", "when the leaves have fallen"],
        ["lock", "closed by them both at nine", "when the light has all gone"],
    ]
    page = [
        Drawn(x, 200 + 14 * row, text) for row in range(3) for x, text in zip([60, 150, 340], rows[row], strict=True)
    ]
    assert pdf_text(pdf(page)) == "\n".join(f"| {' | '.join(row)} |" for row in rows)


def test_a_table_keeps_its_empty_and_its_wrapped_cells():
    rows = [["Day", "Level", "Note"], ["Monday", "", "dry"], ["Tuesday after\nthe storm", "3.5", "rose in\nsix hours"]]
    page = [
        line
        for number, row in enumerate(rows)
        for place, text in enumerate(row)
        for line in column(text.split("\n"), 60 + 120 * place, 200 + 18 * number)
    ]
    assert pdf_text(pdf(page)) == "\n".join("| " + " | ".join(row).replace("\n", " ") + " |" for row in rows)


def test_a_table_of_long_cells_is_not_taken_for_two_columns():
    page = [line._replace(y=line.y + 80 * row) for row in range(2) for line in LEFT + RIGHT]
    assert pdf_text(pdf(page)) == "\n".join([f"| {FIRST} | {SECOND} |"] * 2)


def test_a_turned_page_is_read_and_a_watermark_is_not():
    page = [Drawn(line.y, 700, line.text, turn="0 1 -1 0") for line in LEFT]
    assert pdf_text(pdf([*page, Drawn(100, 500, "DRAFT", 60, turn=".7 .7 -.7 .7")])) == FIRST


def test_what_cannot_be_read_is_named():
    assert "scan" in pdf_text(pdf([], [])).cause
    assert "scan" in pdf_text(pdf(*([Drawn(300, 770, str(number))] for number in (1, 2)))).cause
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
    assert "encrypted" in pdf_text(pdf(LEFT, trailer=lock)).cause
    with pytest.raises(ParseError, match="cut short"):
        pdf_text(pdf(LEFT)[:300])
    with pytest.raises(ParseError, match="which characters"):
        pdf_text(pdf(column(["\1\2\3\4\1\2"], font="U")))
