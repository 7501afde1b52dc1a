"""Renders wikitext as light Markdown. A template within a sentence that is not known stays as it was written."""

import itertools
import re
from collections.abc import Iterator
from html import escape

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

from corpus_assets.extraction.html.page import whole_text
from corpus_assets.extraction.lists import Item, nested_lists
from corpus_assets.extraction.marks import tex_on_one_line
from corpus_assets.extraction.wiki.templates import displayed

# XML cannot hold these characters, so they are free to mark things between the two passes.
_ASIDE_START, _ASIDE_END = "\x01", "\x02"  # around what is left out if it has a line to itself
_BLOCK = "\x03"  # before finished HTML that is no part of a paragraph
_LINE_END = "\x04"  # within finished HTML
_BULLET, _NUMBER, _INDENT, _TERM = "\x05", "\x06", "\x07", "\x08"
_LIST_MARKS = str.maketrans("*#:;", _BULLET + _NUMBER + _INDENT + _TERM)
_ASIDES = re.compile(f"{_ASIDE_START}[^{_ASIDE_END}]*{_ASIDE_END}")
_UNMARKED = str.maketrans(_BULLET + _NUMBER + _INDENT + _TERM, "*#:;", _ASIDE_START + _ASIDE_END + _BLOCK)
_UNSEEN = re.compile(
    r"(?s)(<(nowiki|pre|syntaxhighlight|source|math)\b[^<>]*(?<!/)>.*?</\2>)|\n<!--(?:(?!-->).)*--> *(?=\n)"
)
_EMPHASIS, _SWITCH = (
    re.compile(r"'{5}|'{3}(?!')|(?<!')'{2}(?!')"),
    re.compile(r"__[A-Z]*(TOC|SECTION|INDEX|GALLERY|DISAMBIG)[A-Z]*__"),
)
_MEDIA = re.compile(r"(?i)[^:]+:.*\.(jpe?g|png|gif|svg|tiff?|webp|ogg|ogv|webm)")
_LANGUAGE_LINK = re.compile(r"[a-z]{2,3}(-[a-z]+)*:|simple:")
_LEFT_OUT = re.compile(
    "ref|references|gallery|imagemap|timeline|includeonly|templatestyles|templatedata|graph|mapframe|score|section"
    "|indicator|inputbox|categorytree"
)
_FORMULAS, _CODE = {"math": "${}$", "chem": r"$\ce{{{}}}$", "ce": r"$\ce{{{}}}$"}, {"pre", "syntaxhighlight", "source"}
_BLOCK_TAGS = re.compile("table|tr|td|th|caption|div|center|blockquote|p|ul|ol|li|dl|dt|dd")
_UNPAIRED_TAG = re.compile(rf"&lt;/?({_BLOCK_TAGS.pattern})&gt;")  # the parser leaves these as text
_KEPT_TAGS = {"sup", "sub", "s", "del", "q", "ruby", "rt", "rp", "h1", "h2", "h3", "h4", "h5", "h6"}
_PLAIN_TAGS = re.compile(
    "b|i|u|em|strong|span|font|small|big|code|tt|var|kbd|samp|cite|abbr|dfn|ins|mark|bdi|rb|time|wbr|noinclude"
    "|onlyinclude|translate|tbody|thead|hiero|strike"
)


def page_text(title: str, wikitext: str, unshown_namespaces: frozenset[str]) -> str:
    """Return the page under its title. Links into `unshown_namespaces`, in lower case, place files and categories."""
    # A comment on a line of its own does not end a paragraph.
    code = mwparserfromhell.parse(_UNSEEN.sub(lambda match: match[1] or "", wikitext), skip_style_tags=True)
    html = _blocks(_Renderer(unshown_namespaces).html(code))
    text = whole_text(html.translate(_UNMARKED).replace(_LINE_END, "\n"))
    return text and f"# {title}\n\n{text}"


def _finished(html: str) -> str:
    return html.replace("\n", _LINE_END)


def _aside(html: str) -> str:
    return _ASIDE_START + html.translate(_UNMARKED).replace("\n", " ") + _ASIDE_END


class _Renderer:
    """The first pass: renders all but paragraphs and lists, which wikitext marks by how lines start."""

    def __init__(self, unshown_namespaces: frozenset[str]) -> None:
        self._unshown_namespaces = unshown_namespaces

    def html(self, code: Wikicode | None) -> str:
        return "".join(map(self._node, code.nodes)) if code else ""

    def _node(self, node: nodes.Node) -> str:
        match node:
            case nodes.Text():
                text = escape(_SWITCH.sub("", _EMPHASIS.sub("", node.value)), quote=False)
                return _UNPAIRED_TAG.sub("<br/>", text)
            case nodes.HTMLEntity():
                return str(node)
            case nodes.Heading():
                return f"{_BLOCK}<h{node.level}>{self.html(node.title)}</h{node.level}>"
            case nodes.Wikilink():
                return self._link(node)
            case nodes.ExternalLink():
                return self.html(node.title) or escape(str(node.url))
            case nodes.Template():
                return self._template(node)
            case nodes.Tag():
                return self._tag(node)
            case nodes.Argument():
                return escape(str(node))
        return ""

    def _link(self, link: nodes.Wikilink) -> str:
        target = str(link.title).strip()
        namespace, colon, _ = target.partition(":")
        if (colon and namespace.strip().lower() in self._unshown_namespaces) or _MEDIA.fullmatch(target):
            return _aside("")
        text = self.html(link.text) or self.html(link.title).strip().removeprefix(":")
        return _aside(text) if _LANGUAGE_LINK.match(target) and not link.text else text

    def _template(self, template: nodes.Template) -> str:
        name = self.html(template.name).strip()
        arguments = {self.html(argument.name).strip(): self.html(argument.value) for argument in template.params}
        if (html := displayed(name.lower().replace("_", " "), arguments)) is not None:
            return html.replace("\n", " ") or _aside("")
        spelled = [value if key.isdecimal() else f"{key}={value.strip()}" for key, value in arguments.items()]
        call = _aside("{{" + "|".join([name, *spelled]) + "}}")
        return call + "\n" if re.search(r"\n\s*\}\}$", str(template)) and "infobox" in name.lower() else call

    def _tag(self, tag: nodes.Tag) -> str:
        name, source = str(tag.tag).strip().lower(), str(tag.contents or "")
        if tag.wiki_markup in ("*", "#", ":", ";"):
            return tag.wiki_markup.translate(_LIST_MARKS)
        if _LEFT_OUT.fullmatch(name):
            return _aside("")
        if name in _FORMULAS:
            return _finished(escape(_FORMULAS[name].format(tex_on_one_line(source))))
        if name in _CODE and not tag.has("inline"):
            code = re.sub("</?nowiki>", "", source).replace("<", "&lt;") if name == "pre" else escape(source)
            return _BLOCK + _finished(f"<pre>{code}</pre>")
        if name == "nowiki" or name in _CODE:
            return _finished(source.replace("<", "&lt;"))
        if name in ("br", "hr"):
            return "<br/>"
        inner = self.html(tag.contents)
        if name == "poem":
            return _BLOCK + "<p>" + inner.strip().replace("\n", "<br/>") + "</p>"
        if _BLOCK_TAGS.fullmatch(name):
            return self._block(tag, name, inner)
        if name in _KEPT_TAGS:
            return f"<{name}>{inner}</{name}>"
        if _PLAIN_TAGS.fullmatch(name):
            return inner
        # MediaWiki shows an unknown tag as it is, as in List<T>.
        opening = str(tag)[: str(tag).find(">") + 1]
        return escape(opening) + inner + ("" if tag.self_closing else escape(f"</{tag.closing_tag}>"))

    def _block(self, tag: nodes.Tag, name: str, inner: str) -> str:
        if name == "td" and tag.wiki_markup == "|" and str(tag).startswith("|+"):
            return _finished(f"<caption>{inner.removeprefix('+')}</caption>")
        attributes = ""
        for key in ("colspan", "rowspan", "start"):
            if tag.has(key) and (value := str(tag.get(key).value).strip()).isdecimal():
                attributes += f' {key}="{value}"'
        if name not in ("table", "tr", "ul", "ol", "dl"):
            # The first line is kept even if it is only a template, since that is the cell's value.
            first, _, rest = inner.strip(" ").partition("\n")
            inner = _blocks(first.translate(_UNMARKED).lstrip() + "\n" + rest)
        elif name in ("table", "tr"):
            inner = _ASIDES.sub("", inner)
        return _BLOCK + _finished(f"<{name}{attributes}>{inner}</{name}>")


def _blocks(html: str) -> str:
    """Make paragraphs, lists and code of the lines."""
    parts = []
    for kind, group in itertools.groupby(filter(_is_shown, html.split("\n")), _kind):
        lines = list(group)
        if kind == "list":
            parts.append(nested_lists(list(_items(lines))))
        elif kind == "indent":
            parts += [f"<div>{part}</div>" for line in lines for part in re.split(f"[{_TERM}{_INDENT}]", line)]
        elif kind == "pre":
            parts.append("<pre>" + _LINE_END.join(line[1:] for line in lines) + "</pre>")
        elif kind:
            parts.append(f"<div>{' '.join(lines)}</div>")
    return "".join(parts)


def _is_shown(line: str) -> bool:
    return _ASIDE_START not in line or bool(_ASIDES.sub("", line).strip())


def _kind(line: str) -> str:
    if not line.strip():
        return ""
    marks = _marks(line)
    if marks:
        return "list" if _BULLET in marks or _NUMBER in marks else "indent"
    return "block" if _BLOCK in line else "pre" if line.startswith(" ") else "paragraph"


def _marks(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BULLET + _NUMBER + _INDENT + _TERM))]


def _items(lines: list[str]) -> Iterator[Item]:
    counts: dict[str, int] = {}  # by the marks of the lists that are open
    for line in lines:
        marks = _marks(line)
        counts = {outer: count for outer, count in counts.items() if marks.startswith(outer)}
        counts[marks] = counts.get(marks, 0) + 1
        yield Item(len(marks), counts[marks] if marks.endswith(_NUMBER) else None, line[len(marks) :])
