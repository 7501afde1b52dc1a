"""Which blocks of a page are its main content."""

import pytest

from corpus_assets.extraction.html.page import main_text
from corpus_assets.extraction.html.precise import precise_text
from corpus_assets_tests.support.pages import page_around
from corpus_assets_tests.support.steps import ENGLISH, GERMAN

SENTENCES, OTHERS = ENGLISH.splitlines(), GERMAN.splitlines()
LINKS = "".join(f'<li><a href="/{number}">Chapter {number}</a></li>' for number in range(4))


def paragraphs(*numbers, texts=SENTENCES):
    return "".join(f"<p>{texts[number]}</p>" for number in numbers)


def page_of(body, head=""):
    return (
        f"<html><head>{head}</head><body><nav><ul>{LINKS}</ul></nav>{body}<footer>All rights reserved</footer></body>"
    )


@pytest.fixture(params=[main_text, precise_text], ids=["fast", "precise"])
def extract(request):
    return lambda page: request.param(page).text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<ul><li>200 g flour<li>2 eggs</ul>", "- 200 g flour\n- 2 eggs"),
        (f"<ul>{LINKS}</ul>", "- Chapter 0\n- Chapter 1\n- Chapter 2\n- Chapter 3"),
        ("<table><tr class=header><th class=author>By<th>Ads<tr><td>Me<td class=ad>3</table>", "| By | Ads |"),
        ("<table><tr><td>Monday<td><ul><li>9 to 12<li>14 to 17</ul></table>", "| Monday | - 9 to 12 - 14 to 17 |"),
        ("<pre class=cookie><span>def level(x):<br>    return 1</span></pre>", "def level(x):\n    return 1"),
        ("<section id=related-work><h2>Related work</h2><p>None.</section>", "## Related work\n\nNone."),
        (f"<div id=cookies><h2>Cookies</h2><p>{OTHERS[0]}</div>", f"## Cookies\n\n{OTHERS[0]}"),
        ("<div>Row on, row on</div>" * 3, "\n\n".join(["Row on, row on"] * 3)),
        ("<ul>" + "<li><div>Gate</div><div>Yes</div>" * 3 + "</ul>", "\n\n".join(["- Gate\n\n  Yes"] * 3)),
        ("<ul class=menu><li>Soup<li>Bread</ul>", "- Soup\n- Bread"),
        ("<div class=section-header><h2>Later</h2></div>", "## Later"),
        ("<div class=sidebar><p>Note<p>Check the gauge.</div>", "Note\n\nCheck the gauge."),
        ("<aside class=footnote><a href=#r>[1]</a> Twice.</aside>", "[1] Twice."),
        ("<div class=faq><button>How high?</button><div hidden>Two metres.</div></div>", "How high?\n\nTwo metres."),
        ("<blockquote>Water.<footer>The miller</footer></blockquote>", "> Water.\n\n> The miller"),
        ("<div class='text has-sidebar tag-social'>Short.</div>", "Short."),
    ],
)
@pytest.mark.parametrize("place", ["middle", "end"])
def test_what_the_author_put_among_the_paragraphs_stays(extract, markup, text, place):
    article = paragraphs(0, 1, 2) + (markup + paragraphs(3, 4) if place == "middle" else paragraphs(3, 4) + markup)
    assert text in extract(page_around(article))


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=shareButtons>Tell a friend</div>",
        "<div id=ad-3>Advertisement</div>",
        f"<div class=related-posts>{paragraphs(0, texts=OTHERS)}</div>",
        f'<div style="display:none">{paragraphs(0, texts=OTHERS)}</div>',
        "<figure><img src=a.jpg><figcaption>The weir in May</figcaption></figure>",
        "<div><button>Print</button><button>Save</button></div>",
        "<div><div><a href=/a>Older story</a></div><div><a href=/b>Newer story</a></div></div>",
    ],
)
def test_what_the_site_put_among_the_paragraphs_goes(extract, markup):
    assert extract(page_around(paragraphs(0, 1, 2) + markup + paragraphs(3, 4, 5))) == "\n\n".join(SENTENCES)


@pytest.mark.parametrize("last_class", ["", "ending"])
def test_an_article_in_parts_stays_whole(extract, last_class):
    parts = f"<div><div>{paragraphs(0, 1, 2, 3, 4) * 3}</div></div><div class=ad></div>"
    assert SENTENCES[5] in extract(page_around(f'{parts}<div class="{last_class}"><div>{paragraphs(5)}</div></div>'))


def test_an_unmarked_article_keeps_its_title_and_lead_but_not_its_neighbours():
    top = f"<div class=a><h1>High water</h1></div><div class=b>{paragraphs(0, texts=OTHERS)}</div>"
    body = f"<div class=c>{paragraphs(*range(6)) * 3}</div><div class=d><div>Visit our shop</div></div>"
    assert main_text(page_of(top + body)).text == "\n\n".join(["# High water", OTHERS[0], *SENTENCES * 3])


def test_content_stays_whatever_its_wrapper_is_called(extract):
    for wrapper in ["form", "div class=sidebar-layout", "div hidden", "nav"]:
        assert ENGLISH.replace("\n", "\n\n") in extract(f"<{wrapper}>{paragraphs(*range(6))}")
    dishes = "".join(f"<div class=menu-item>{sentence}</div>" for sentence in SENTENCES)
    assert extract(page_of(dishes)) == "\n\n".join(SENTENCES)


def posts(texts, tag="div"):
    return "".join(f"<{tag} class=comment><p>member<div>Reply</div><form><p>{text}</form></{tag}>" for text in texts)


def test_comments_go_from_an_article_but_are_the_content_of_a_thread(extract):
    first = f"<h1>High water</h1><article>{paragraphs(*range(6)) * 2}</article>"
    assert OTHERS[0] not in extract(page_of(first + posts(OTHERS)))
    forum = '<link rel=canonical href="https://a.example/forum/1">'
    for thread in [
        page_of(f"<h1>High water</h1>{posts(OTHERS)}"),
        page_of(first + posts(OTHERS, "article"), forum),
        page_of(f"<div class=question>{first}</div><div>{posts(OTHERS)}</div>"),
    ]:
        text = extract(thread)
        assert all(post in text for post in OTHERS) and "Reply" not in text


def test_a_long_question_stays_with_its_short_answers(extract):
    question = f"<div class=question><h1>Why?</h1><div class=post-body>{paragraphs(*range(6)) * 4}</div></div>"
    text = extract(page_of(f"<main>{question}<div id=answers><div class=answer><p>It rained.</div></div></main>"))
    assert text.startswith("# Why?") and text.endswith("It rained.")


def test_an_index_keeps_its_links(extract):
    assert extract(page_of(f"<main><h1>Index</h1><div><div><ul>{LINKS}</ul></div></div></main>")).count("Chapter") == 4


def test_a_copy_for_narrow_windows_goes(extract):
    copies = "".join(f"<div class={width}>{paragraphs(0, 1, 2)}</div>" for width in ["wide", "narrow"])
    assert extract(page_around(copies)) == "\n\n".join(SENTENCES[:3])


def test_a_part_that_react_streams_late_is_put_in_its_place(extract):
    page = page_around(f'{paragraphs(0)}<template id="B:1"></template>{paragraphs(2)}')
    assert extract(page + f'<div hidden id="S:1">{paragraphs(1)}</div>') == "\n\n".join(SENTENCES[:3])


def test_precise_also_leaves_out_what_trafilatura_finds_outside_the_article():
    appeal = f"<div class=row><div class=x>{paragraphs(0, texts=OTHERS)}</div></div>"
    page = page_of(f"<div class=row><article>{paragraphs(*range(6)) * 2}</article></div>{appeal}")
    assert OTHERS[0] in main_text(page).text and precise_text(page).text == "\n\n".join(SENTENCES * 2)


def test_the_short_last_posts_of_an_unmarked_thread_stay(extract):
    texts = [*SENTENCES, "Yes.", "No."]
    assert extract(page_of("".join(f"<div class=entry><div><p>{text}</div></div>" for text in texts))).endswith("No.")
