"""How HTML is rendered: each construct with its right text, and generated pages against the text that made them."""

import html
import random
import re

import pytest

from corpus_assets.extraction.html.page import main_text, whole_text
from corpus_assets.extraction.html.precise import precise_text
from corpus_assets_tests.support.pages import page_around

FRACTION = "<mfrac><mi>q</mi><mi>w</mi></mfrac>"
ANNOTATED = (
    rf'<math><semantics>{FRACTION}<annotation encoding="application/x-tex">\frac qw</annotation></semantics></math>'
)
PICTURE = r'<img src="f.svg" aria-hidden="true" alt="\frac qw">'


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("请<strong>不</strong>要过河，别靠近<a href=/a>水闸</a>和<a href=/b>旧桥</a>", "请不要过河，别靠近水闸和旧桥"),
        ("a \n <b> b </b><i>c</i>&nbsp;d\u3000e", "a b c\xa0d\u3000e"),
        ("one<br>two <br><br><br> three", "one\ntwo\n\nthree"),
        ("10<sup>6</sup> l of H<sub>2</sub>O, 10<sup>−3</sup>", "10^6 l of H_2O, 10^−3"),
        ("x<sub>i</sub>y, 2<sup>n + 1</sup>, 2<sup>3</sup>4", "x_(i)y, 2^(n + 1), 2^(3)4"),
        ("e<sup>x<sup>2</sup></sup>, x<sub>i</sub><sup>2</sup>", "e^(x^2), x_i^2"),
        ('m<span style="vertical-align: super">2</span>', "m^2"),
        ('10<small style="vertical-align:super">6</small>', "10^6"),
        ("<style>/* a */ p, .up { top: 0; vertical-align: super }</style>10<span class='b up'>6</span>", "10^6"),
        ('<p>Do <img alt="not" src=a> cross at <svg><text>5</text></svg> m', "Do not cross at 5 m"),
        ("<p>Choose <select><option>blue<option selected>red</select> now", "Choose red now"),
        ("<del><p>one<p>two</del>", "~~one~~\n\n~~two~~"),
        ("<pre><![CDATA[a<b && c>d]]></pre>", "```\na<b && c>d\n```"),
        ('So <img class=math alt="x = sqrt y">, <img class=latex alt=beta>', "So $x = sqrt y$, $beta$"),
        ("<math>x + <mi>y</mi> = 2</math>", "$x + y = 2$"),
        ('10<span class=superscript>7</span>, <b style="text-decoration: line-through">9</b>8', "10^7, ~~9~~8"),
        ("It is <span class=katex><span class=katex-html>106</span></span>.", "It is [formula]."),
        ("It is <span class=ql-formula data-value='x^2'></span>.", "It is $x^2$."),
        ("<span role=table><span role=row><span role=cell>12</span><span role=cell>50</span>", "| 12 | 50 |"),
        ("<table><tr><td>Gate<td><img alt=Yes src=a></table>", "| Gate | Yes |"),
        ("<ul><li><input type=checkbox checked>a<li><input type=checkbox>b</ul>", "- [x] a\n- [ ] b"),
        ("It floods.<sup><a href=#n>[1]</a></sup> Weir<sup>®</sup>", "It floods.[1] Weir®"),
        ("<del>10</del><ins>20</ins> and <q>so</q>", "~~10~~20 and “so”"),
        ("<ruby>川<rp>(</rp><rt>かわ</rt><rp>)</rp></ruby>の水", "川の水"),
        ('Good <img alt="👍" src=a><img alt="A photo" src=b>', "Good 👍"),
        ("Press <button>OK</button> now<span hidden>, never</span><span class=sr-only>link</span>.", "Press OK now."),
        ("a<textarea></textarea>b<div>c</div>d<hr>e", "a b\n\nc\n\nd\n\ne"),
        ('<div style="white-space: pre-wrap">one\ntwo</div>', "one\ntwo"),
        ("<h2>The<br>weir<a class=headerlink href=#w>¶</a></h2><p>a | b # c", "## The weir\n\na | b # c"),
        ("<blockquote><p>one<p>two</blockquote>", "> one\n\n> two"),
        ('<?xml version="1.0"?><html><head><title/><script src="a"/></head><body><p>a<a id="b"/>c', "ac"),
    ],
)
def test_text_keeps_its_characters_and_their_meaning(markup, text):
    assert whole_text(markup) == text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<ul><li>a<ul><li>b<br>c</ul><li><p>d<p>e</ul>", "- a\n  - b\n    c\n- d\n\n  e"),
        ("<ol start=9><li>a<li><li>b<li value=3>c</ol>", "9. a\n11. b\n3. c"),
        (
            "<ol reversed><li>a<li>b</ol><ol type=i start=4><li>c</ol><ol type=A><li>d</ol>",
            "2. a\n1. b\n\niv. c\n\nA. d",
        ),
        ("<ul><div><li>a</li><li>b</li></div><ul><li>c</ul></ul>", "- a\n- b\n  - c"),
        ("<ol><li>Run:<pre>if a:\n    b</pre></ol>", "1. Run:\n\n```\nif a:\n    b\n```"),
    ],
)
def test_lists_keep_their_markers(markup, text):
    assert whole_text(markup) == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><th><th>a<th>b<tr><td>1<td><td>3", "|  | a | b |\n| --- | --- | --- |\n| 1 |  | 3 |"),
        ("<tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d<td>e<td>f", "| a | b |  | c |\n|  | d | e | f |"),
        ("<tr><td>a<td>b<tr><td colspan=100>all", "| a | b |\n| all |  |"),
        ("<caption>Hours</caption><tr><td>Mon<td><ul><li>9<li>14</ul>", "Hours\n\n| Mon | - 9 - 14 |"),
        ("<tr><th>a<td><pre>b\n  c</pre>", "| a | \n```\nb\n  c\n```\n |"),
        ("<tr><td><h2>Layout</h2><td><p>one<p>two", "## Layout\n\none\n\ntwo"),
        ("<tr><td class=linenos><pre>1\n2</pre><td><pre>a\n  b</pre>", "```\na\n  b\n```"),
    ],
)
def test_tables_keep_each_cell_in_its_column(rows, text):
    assert whole_text(f"<table>{rows}</table>") == text


@pytest.mark.parametrize(
    "markup",
    [
        "<pre>\nif a &lt; b:\n\n    c</pre>",
        "<pre><span>if a &lt; b:<br><br>    c</span><button>Copy</button></pre>",
        "<pre><div>if a &lt; b:</div><div><br></div><div>    c</div></pre>",
        "<pre><div>if a &lt; b:\n</div><div>\n</div><div>    c</div></pre>",
        "<pre><span class=linenos>1</span>if a &lt; b:\n\n<span class=linenos>3</span>    c</pre>",
        '<div style="white-space:pre">if a &lt; b:\n\n    c</div>',
        "<p style='white-space:pre-wrap'>if a &lt; b:\n\n    c</p>",
        '<pre><span style="user-select:none">1</span>if a &lt; b:\n\n<span class=ln>3</span>    c</pre>',
        "<pre><span class=line>if a &lt; b:</span><span class=line></span><span class=line>    c</span></pre>",
        "<pre><span class=line>if a &lt; b:</span>\n<span class=line></span>\n<span class=line>    c</span></pre>",
        "<pre><span class=line>if a &lt; b:\n</span><span class=line>\n</span><span class=line>    c\n</span></pre>",
        "<pre><ol class=linenums><li>if a &lt; b:<li><li>    c</ol></pre>",
        "<div class=fragment><div class=line>if a &lt; b:</div>\n<div class=line></div>"
        "\n<div class=line>    c</div></div>",
        "<table class=highlight>\n <tr>\n <td class=blob-num>1</td> <td class=blob-code>if a &lt; b:</td>\n </tr>"
        "\n <tr>"
        "<td class=blob-code>\n</td></tr>\n <tr><td class=blob-code>    c</td></tr></table>",
        "<div class=whitespace-pre-wrap>if a &lt; b:\n\n    c</div>",
        "<div><code>if a &lt; b:\n\n    c</code></div>",
    ],
)
def test_code_keeps_its_lines_and_indents(markup):
    assert whole_text(markup) == "```\nif a < b:\n\n    c\n```"


def test_code_that_holds_a_fence_gets_a_longer_one():
    assert whole_text("<pre>```\na\n```</pre>") == "````\n```\na\n```\n````"


@pytest.mark.parametrize(
    "markup",
    [
        f'<span><span style="display: none">{ANNOTATED}</span>{PICTURE}</span>',
        rf'<span class=mwe-math-element><math alttext="{{\displaystyle \frac qw}}"></math>{PICTURE}</span>',
        f"<span class=katex><span class=katex-mathml>{ANNOTATED}</span><span class=katex-html>wq</span></span>",
        f"<mjx-container><svg></svg><mjx-assistive-mml>{ANNOTATED}</mjx-assistive-mml></mjx-container>",
        rf"<span class=MathJax_Preview>q</span><span class=MathJax><math>{FRACTION}</math></span>"
        r'<script type="math/tex">\frac qw</script>',
        r'<img class=latex src=a.png alt="\frac qw">',
    ],
    ids=["hidden", "Wikipedia", "KaTeX", "MathJax 3", "MathJax 2", "picture"],
)
def test_a_formula_appears_once_as_tex(markup):
    assert whole_text(f"<p>It is {markup} today.") == r"It is $\frac qw$ today."


@pytest.mark.parametrize(
    ("mathml", "tex"),
    [
        (FRACTION, r"\frac{q}{w}"),
        ("<msubsup><mi>x</mi><mi>i</mi><mn>2</mn></msubsup><mo>+</mo><mn>1</mn>", "x_{i}^{2} + 1"),
        ("<mroot><mi>x</mi><mn>3</mn></mroot><msqrt><mi>y</mi></msqrt>", r"\sqrt[3]{x} \sqrt{y}"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts>", "{}^{14}C"),
        ("<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable>", r"\begin{matrix}1 & 2\end{matrix}"),
    ],
)
def test_mathml_without_a_source_is_spelled_as_tex(mathml, tex):
    assert whole_text(f"<math display=block>{mathml}</math>") == f"$${tex}$$"


# Latin, Greek, Cyrillic, Hebrew, Arabic, Devanagari with its marks, Thai, kana, Han, Hangul, emoji, and a rare plane.
SCRIPTS = [(0x41, 0x5A), (0xC0, 0x17F), (0x391, 0x3A1), (0x410, 0x44F), (0x5D0, 0x5EA), (0x627, 0x64A), (0x905, 0x94D)]
SCRIPTS += [
    (0xE01, 0xE3A),
    (0x3041, 0x3096),
    (0x4E00, 0x9FA5),
    (0xAC00, 0xD7A3),
    (0x1F600, 0x1F64F),
    (0x20000, 0x2A6D6),
]
UNMARKED = ["a href=/a", "b", "i", "em", "strong", "span", "u", "code", "mark", "small", "font", "abbr", "x-term"]
UNMARKED += ["span class=share", "span class='author ad'", "span aria-hidden=true", "label", "time", "bdi"]
MARKED = ["sup", "sub", "q", "del"]
MARKS = re.compile(r"[\^_()“”~]")


def generated_inline(generator, tags, depth=0):
    """Return some nested inline markup, and the text that a browser shows for it."""
    markup = text = ""
    for _ in range(generator.randint(1, 4)):
        if tags and depth < 5 and generator.random() < 0.45:
            tag = generator.choice(tags)
            name = tag.split()[0]
            inner_markup, inner_text = generated_inline(
                generator, [t for t in tags if name != "a" or t != tag], depth + 1
            )
            markup, text = f"{markup}<{tag}>{inner_markup}</{name}>", text + inner_text
        else:
            first, last = generator.choice(SCRIPTS)
            letters = "".join(chr(generator.randint(first, last)) for _ in range(generator.choice([1, 1, 2, 9])))
            words = letters + generator.choice(["", "", "", " ", "\n  ", "\xa0", "&", "<", "1", "\u200d", "*"])
            markup, text = markup + html.escape(words), text + words
    return markup, text


def generated_page(generator):
    """Return an article with blocks of every kind, and the text of each block."""
    markup, texts = "", []

    def inline(tags=UNMARKED + MARKED):
        inner_markup, text = generated_inline(generator, tags)
        texts.append(text)
        return inner_markup

    for _ in range(generator.randint(3, 8)):
        # A block that is only a link may be taken for a menu, so plain sentences stand between the others.
        texts.append(
            sentence := f"The gauge at the mill was read {generator.randrange(10**6)} times since the great flood."
        )
        markup += f"<p>{sentence}</p>"
        match generator.choice(["p", "h2", "div", "blockquote", "list", "table", "pre"]):
            case "list":
                markup += f"<ul><li>{inline()}<ol><li>{inline()}</ol><li>{inline()}</ul>"
            case "table":
                markup += f"<table><tr><td>{inline()}<td>{inline()}<tr><td><td>{inline()}</table>"
            case "pre":
                markup += f"<pre>{inline(UNMARKED)}</pre>"
            case tag:
                markup += f"<{tag}>{inline()}</{tag}>"
    texts.append(sentence := "The parish council has asked for a second gauge upstream of the ford.")
    return page_around(f"{markup}<p>{sentence}</p>"), texts


@pytest.mark.slow
@pytest.mark.parametrize(("extract", "pages"), [(main_text, 400), (precise_text, 40)])
def test_generated_pages_keep_every_character_in_order(extract, pages):
    def comparable(text):
        return re.sub(r"[ \n]+", " ", MARKS.sub("", text)).strip(" \xa0")

    for seed in range(pages):
        page, texts = generated_page(random.Random(seed))
        rest = comparable(extract(page).text)
        for text in map(comparable, texts):
            between, found, rest = rest.partition(text)
            assert found, f"seed {seed} lacks {text!r}"
            assert re.fullmatch(r"([\s#>|`-]|1\.)*", between), f"seed {seed} has {between!r} before {text!r}"
        assert not rest.strip(" |`\xa0")
