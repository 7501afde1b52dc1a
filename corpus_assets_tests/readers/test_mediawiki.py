"""MediaWiki dumps, and the text of their pages."""

import bz2

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.extraction.wiki.wikitext import page_text
from corpus_assets.stages.ingest import pieces
from corpus_assets_tests.readers.files import wiki_dump, wiki_page
from corpus_assets_tests.support.downloads import TEXTS, read, read_as_drafted

DUMP = wiki_dump(*(wiki_page(f"P{number}", text) for number, text in enumerate(TEXTS)))
ARTICLES = [f"# P{number}\n\n{text}" for number, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("'''Two''' [[Mill (place)|mill]]s\n<!-- x -->\nby [http://a.example a ''site''].", "Two mills by a site."),
        ("It is<ref>{{cite|a}}</ref> {{convert|5|km|mi}} or 3{{frac|1|2}}.{{cn}}", "It is 5 km or 3 1/2."),
        ("Born {{birth date|1901|2|3|df=y}} in {{lang|fr|[[Paris]]}}.", "Born {{birth date|1901|2|3|df=y}} in Paris."),
        ("{{Infobox\n| a = b\n}}Text\n{{Navbox}}\n[[Category:A]]\n[[de:A]]\n__NOTOC__", "Text"),
        ("A [[File:a.jpg|thumb|With [[b]]]] [[:Category:B]]", "A Category:B"),
        ("10<sup>6</sup> <math>\\frac{a}{b}<c</math> &amp; List<T>", "10^6 $\\frac{a}{b}<c$ & List<T>"),
        ("== H ==\n* a\n** b\n# c\n# d\n; e : f", "## H\n\n- a\n  - b\n\n1. c\n2. d\n\ne\n\nf"),
        ("{|\n|+ T\n! a !! b\n|-\n| || {{yes}}\n|}", "T\n\n| a | b |\n| --- | --- |\n|  | {{yes}} |"),
        ("<source>\nif a<b:\n\n  x = ''\n</source>\n\n a\n   b", "```\nif a<b:\n\n  x = ''\n```\n\n```\na\n  b\n```"),
        ("{|\n| {{flagicon|A}} [[Ann]] || {{chem|H|2|O}}\n|}", "| Ann | H_2O |"),
        ("* {{cite book|last=Roe|title=Weirs|isbn=1|year=1990}}", "- Roe, Weirs, 1990"),
        ("<nowiki>[[a]] ''b''</nowiki> at 10:30; #1", "[[a]] ''b'' at 10:30; #1"),
    ],
)
def test_wikitext_is_rendered_and_no_sentence_loses_a_part_in_silence(wikitext, text):
    assert page_text("T", wikitext, frozenset(["file", "category"])) == f"# T\n\n{text}"


def test_articles_are_documents_and_other_pages_are_listed(project):
    pages = [
        wiki_page("Mühle", "Old.", "New.[[Kategorie:Bau]]"),
        wiki_page("Muehle", "#WEITERLEITUNG [[Mühle]]", more='<redirect title="Mühle"/>'),
        wiki_page("Diskussion:Mühle", "Talk.", namespace=1),
        wiki_page("Broken & bad", "Text."),
        wiki_page("Long", "a" * 2000),
        wiki_page("Wehr", "A <page> tag."),
    ]
    project.write("a/dewiki-pages1.xml-p1p9.bz2", bz2.compress(wiki_dump(*pages)))
    found = read(project.source(keep=["title", "date"], max_record_bytes=1000))
    assert found.texts == ["# Mühle\n\nNew.", "# Wehr\n\nA <page> tag."]
    assert [(row["title"], row["date"]) for row in found.columns] == [("Mühle", "2021"), ("Wehr", "2020")]
    causes = ["redirect", "namespace Diskussion", "not well-formed", "max_record_bytes"]
    assert all(cause in listed for cause, listed in zip(causes, found.others, strict=True))


@pytest.mark.parametrize("settings", [{}, {"format": "mediawiki"}, {"files": "a"}])
def test_a_large_dump_is_divided_between_its_pages(project, monkeypatch, settings):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)
    project.write("a/dump.xml", DUMP)
    found = read(project.source(**settings))
    assert found.texts == ARTICLES and found.pieces > 5


def test_a_dump_that_is_cut_short_stops_the_build(project):
    project.write("a/dump.xml", DUMP[:-500])
    with pytest.raises(CorpusError, match="a/dump.xml: it is a MediaWiki dump that is cut short"):
        read(project)


def test_init_drafts_a_dump(project):
    assert read_as_drafted(project, {"pages.xml.bz2": bz2.compress(DUMP)}).texts == ARTICLES
