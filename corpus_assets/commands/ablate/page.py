"""Writes an ablation's result as one HTML file, with no script and nothing to fetch."""

import re
from pathlib import Path
from typing import Any

import pygal
from markupsafe import Markup, escape
from pygal.style import Style

from corpus_assets.commands.ablate.result import Result, SetResult
from corpus_assets.runtime.files import replacing
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.provenance.jinja import environment_for
from corpus_assets.stages.provenance.report import source_colors

_SKIPPED_SHARE = 0.1  # of a curve; its steep start would flatten the rest


def write_page(result: Result, cache: Path, file: Path | None = None) -> Path:
    """Write the page to `file`, or else into the cache under a name of its own, and return its path."""
    colors = source_colors(len(result.releases))
    template = environment_for(__package__, escape, autoescape=True).get_template("ablation.html.jinja")
    page = template.render(
        result=result,
        colors=colors,
        curves=_curves(result, colors),
        scores=[_scores(scored, f"scores-{number}", colors) for number, scored in enumerate(result.sets)],
    )
    file = file or cache / "pages" / f"{fingerprint(page)}.html"
    with replacing(file) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")
    return file


def _curves(result: Result, colors: list[str]) -> Markup:
    lines = []
    for release, color in zip(result.releases, colors, strict=True):
        for curve, _ in release.records:
            points = [((number + 1) / len(curve) * result.tokens, loss) for number, loss in enumerate(curve)]
            lines.append((color, points[int(_SKIPPED_SHARE * len(points)) :]))
    titles = {"x_title": "tokens", "y_title": "training loss, nats per token"}
    return _chart("curves", lines, height=360, dots_size=1, x_value_formatter="{:,.0f}".format, **titles)


def _scores(scored: SetResult, name: str, colors: list[str]) -> Markup:
    """Draw a row of dots for each release, one dot per seed."""
    rows = [
        (color, [(value, -float(number)) for value in scores.by_seed])
        for number, (scores, color) in enumerate(zip(scored.comparison.releases, colors, strict=True))
    ]
    layout = {"height": 80 + 30 * len(rows), "range": (0.5 - len(rows), 0.5), "show_y_labels": False}
    return _chart(name, rows, stroke=False, dots_size=5, x_title="bits per byte", **layout)


def _chart(name: str, series: list[tuple[str, list[tuple[float, float]]]], **options: Any) -> Markup:
    """Draw series of points in their colors as inline SVG. It holds no user's text, since the page has the legend."""
    sizes = dict.fromkeys(["label_font_size", "major_label_font_size", "title_font_size"], 13)
    colors = [color for color, _ in series]
    guides = dict.fromkeys(["guide_stroke_color", "major_guide_stroke_color"], "#ccc")
    paper = dict.fromkeys(["background", "plot_background"], "white")
    style = Style(font_family="sans-serif", colors=colors, **sizes, **guides, **paper)
    chart = pygal.XY(style=style, js=[], width=900, margin=15, max_scale=8, show_legend=False, **options)
    chart.uuid, chart.truncate_label, chart.show_x_guides = name, -1, True
    for _, points in series:
        chart.add("", points)
    svg = chart.render(is_unicode=True, disable_xml_declaration=True)
    return Markup(re.sub(r"(?s)<(script|title|desc)\b.*?</\1>|<!--.*?-->", "", svg))
