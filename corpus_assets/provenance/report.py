"""report.html: one self-contained page, from the manifest and the verification's results."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from corpus_assets.provenance.jinja import render
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import (
    Manifest,
)
from corpus_assets.release.verification import Verification

_COLORS = ("#3b6ea5", "#e08a3c", "#4c9f70", "#c1485b", "#8468b3", "#8c6d5a", "#d67ab1", "#7f7f7f", "#b5b335", "#3fb2c1")
_FONT = "system-ui, sans-serif"
_STYLE = Style(
    background="transparent",
    plot_background="transparent",
    colors=_COLORS,
    font_family=_FONT,
    opacity=".95",
    label_font_size=12,
    major_label_font_size=12,
    legend_font_size=13,
    title_font_size=13,
    value_font_size=12,
    foreground="#222",
    foreground_subtle="#777",
)


def _plot(name: str, kind: Any, labels: Sequence[str], series: Mapping[str, Sequence[Any]], **options: Any) -> Markup:
    """Only source names, which are validated, and our own words are ever drawn."""
    defaults = {"width": 900, "height": 280, "show_legend": len(series) > 1, "value_formatter": "{:,.10g}".format}
    chart = kind(
        style=_STYLE, js=[], disable_xml_declaration=True, include_x_axis=True, max_scale=8, **defaults | options
    )
    chart.uuid = name
    chart.x_labels = list(labels)
    for title, values in series.items():
        chart.add(title, list(values))
    # The script and the comments hold the date and addresses in memory, and a build must repeat.
    return Markup(re.sub(r"(?s)<script.*?</script>|<!--.*?-->", "", chart.render(is_unicode=True)))


def _bars(name: str, values: Mapping[str, float], **options: Any) -> Markup:
    labels, numbers = list(values)[::-1], list(values.values())[::-1]
    style = {"height": 70 + 30 * len(values), "truncate_label": -1} | options
    return _plot(name, pygal.HorizontalBar, labels, {name: numbers}, **style)


def _plots(manifest: Manifest) -> dict[str, Markup]:
    counts, unit = manifest.counts, manifest.unit
    sources = [source for source in counts.sources if source.documents]
    left = counts.records
    funnel = {f"read: {left:,}": left}
    for reason, count in counts.removed.items():
        left -= count
        funnel[f"without {count:,} {reason}: {left:,}"] = left
    splits = dict(reversed(counts.splits.items()))
    mix = {
        name: [
            100 * split.sources[name].tokens / split.tokens if name in split.sources else 0.0
            for split in splits.values()
        ]
        for name in (source.name for source in sources)
    }
    width = max(len(source.documents_by_log2_length) for source in sources)
    lengths = {source.name: (source.documents_by_log2_length + [0] * width)[:width] for source in sources}
    plots = {
        "funnel": _bars("funnel", funnel, x_title="documents"),
        "mix": _plot(
            "mix",
            pygal.HorizontalStackedBar,
            list(splits),
            mix,
            height=90 + 34 * len(splits),
            range=(0, 100),
            x_title=f"% of {unit}",
            show_legend=True,
        ),
        "lengths": _plot(
            "lengths",
            pygal.StackedBar,
            [_short(2**power) for power in range(width)],
            lengths,
            x_title=f"{unit}, from",
            y_title="documents",
        ),
    }
    bins = counts.near_duplicates_by_similarity
    if any(bins):
        first = next(number for number, count in enumerate(bins) if count)
        labels = [f"{number / len(bins):.2f}" for number in range(first, len(bins))]
        plots["similarity"] = _plot(
            "similarity",
            pygal.Bar,
            labels,
            {"pairs": bins[first:]},
            x_title="Jaccard similarity, from",
            y_title="removed documents",
        )
    shards = [part.tokens for part in manifest.outputs[0].parts_in("train")]
    if len(shards) > 1:
        labels = [str(number) if number % (len(shards) // 33 + 1) == 0 else "" for number in range(len(shards))]
        plots["shards"] = _plot(
            "shards", pygal.Bar, labels, {unit: shards}, x_title="train shard", y_title=unit, truncate_label=-1
        )
    if ratios := {f"{s.name}: {s.bytes / s.tokens:.2f}": s.bytes / s.tokens for s in sources if s.bytes}:
        plots["bytes"] = _bars("bytes", ratios, x_title=f"bytes of text per {unit[:-1]}")
    return plots


def _short(number: int) -> str:
    return f"{number >> 20}M" if number >> 20 else f"{number >> 10}K" if number >> 10 else str(number)


def render_report(manifest: Manifest, verification: Verification, pairs: list[Json]) -> str:
    def shown(value: Any) -> Any:
        return f"{value:,}" if isinstance(value, int) else "" if value is None else value

    return render(
        "report.html.jinja", shown, release=manifest, verification=verification, pairs=pairs, plots=_plots(manifest)
    )
