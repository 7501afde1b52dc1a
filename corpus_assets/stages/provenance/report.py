"""Renders report.html, one self-contained page, from the manifest and the verification's results.

Names stay in the page's own text, where they wrap. A chart holds only numbers, and is drawn for two widths.
"""

import colorsys
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import Manifest
from corpus_assets.release.mix_table import mix_tables
from corpus_assets.release.verification import Verification
from corpus_assets.stages.provenance.jinja import counted, render

_COLORS = ["#3b6ea5", "#e08a3c", "#4c9f70", "#c1485b", "#8468b3", "#8c6d5a", "#d67ab1", "#7f7f7f", "#b5b335", "#3fb2c1"]
_COLORS += ["#1d2f55", "#f2cf8a"]
_WIDTHS = {"wide": (900, 24), "narrow": (350, 5)}  # pixels, and the labels that fit along the bottom


def source_colors(count: int) -> list[str]:
    """Return a distinct CSS color for each of `count` sources."""
    further = (colorsys.hls_to_rgb(number * 0.618 % 1, 0.35 + number % 3 * 0.18, 0.6) for number in range(count))
    return [*_COLORS, *("#" + bytes(round(255 * part) for part in color).hex() for color in further)][:count]


def _columns(name: str, labels: Sequence[str], series: Mapping[str, Sequence[int]], across: str, up: str) -> Markup:
    """Draw a stacked column chart with tooltips, as inline SVG in two widths.

    The only text in it is fixed wording and source names, which are validated.
    """
    sizes = {f"{kind}_font_size": 13 for kind in ("label", "major_label", "title")}
    style = Style(
        background="transparent",
        plot_background="transparent",
        colors=source_colors(len(series)),
        font_family="system-ui, sans-serif",
        opacity="1",
        foreground="#222",
        foreground_subtle="#777",
        **sizes,
    )
    drawn = []
    for kind, (width, most_labels) in _WIDTHS.items():
        chart = pygal.StackedBar(style=style, js=[], width=width, height=260, margin=10, max_scale=6, show_legend=False)
        chart.uuid, chart.x_title, chart.y_title = f"{name}-{kind}", across, up
        chart.x_labels, chart.x_labels_major_every = list(labels), -(-len(labels) // most_labels)
        chart.show_minor_x_labels, chart.truncate_label, chart.value_formatter = False, -1, _whole
        for title, values in series.items():
            tips = [f"{title}: {counted(value, up)} at {label}" for label, value in zip(labels, values, strict=True)]
            chart.add(
                title, [{"value": value or None, "tooltip": tip} for value, tip in zip(values, tips, strict=True)]
            )
        # The script and the comments hold the date and addresses in memory, and a build must be reproducible.
        svg = chart.render(is_unicode=True, disable_xml_declaration=True, include_x_axis=True)
        svg = re.sub(r"(?s)<script.*?</script>|<!--.*?-->|<title>Pygal</title>|<desc.*?</desc>", "", svg)
        drawn.append(f'<div class="{kind}">{svg}</div>')
    return Markup("".join(drawn))


def _whole(number: float) -> str:
    return f"{number:,.0f}" if number == round(number) else ""


def _plots(manifest: Manifest) -> dict[str, Markup]:
    counts, unit = manifest.counts, manifest.unit
    width = max(len(source.documents_by_log2_length) for source in counts.sources)
    lengths = {source.name: (source.documents_by_log2_length + [0] * width)[:width] for source in counts.sources}
    first = next(power for power in range(width) if any(histogram[power] for histogram in lengths.values()))
    labels = [_short(2**power) for power in range(first, width)]
    series = {name: histogram[first:] for name, histogram in lengths.items()}
    plots = {"lengths": _columns("lengths", labels, series, f"{unit}, from", "documents")}
    bins = counts.near_duplicates_by_similarity
    if any(bins):
        first = next(number for number, count in enumerate(bins) if count)
        labels = [f"{number / len(bins):.2f}" for number in range(first, len(bins))]
        series = {"near duplicates": bins[first:]}
        plots["similarity"] = _columns("similarity", labels, series, "Jaccard similarity, from", "documents")
    output = max(manifest.outputs, key=lambda output: len(output.parts_in("train")))
    if len(shards := [part.tokens for part in output.parts_in("train")]) > 1:
        labels = list(map(str, range(len(shards))))
        plots["shards"] = _columns(
            "shards",
            labels,
            {output.format: shards},
            f"train file of {output.path if output.phase else output.format}",
            unit,
        )
    return plots


def _short(number: int) -> str:
    return f"{number >> 20}M" if number >> 20 else f"{number >> 10}K" if number >> 10 else str(number)


def _shown(value: Any) -> Any:
    return f"{value:,}" if isinstance(value, int) else "" if value is None else value


def render_report(manifest: Manifest, verification: Verification, pairs: list[Json]) -> str:
    """Render the report's HTML. `pairs` are the example duplicates to show."""
    names = [source.name for source in manifest.counts.sources]
    colors = dict(zip(names, source_colors(len(names)), strict=True))
    values = {"verification": verification, "pairs": pairs, "plots": _plots(manifest), "colors": colors}
    return render("report.html.jinja", _shown, release=manifest, mix=mix_tables(manifest.mix), **values)
