"""The frame that every report shares: one HTML file, with its styles and figures inside."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from .. import __version__

INK, GREY = "#1f2933", "#7b8794"
COLOURS = (
    "#b3432b",
    "#1f6fb2",
    "#2a8f5b",
    "#c98a00",
    "#7b52ab",
    "#11909c",
    "#c2457d",
    "#6b7d1e",
    "#8a5a3c",
    "#4a5fd1",
)
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, which is small and can be searched
    "svg.hashsalt": "gpuclust",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}


def colour(number: int) -> str:
    """Return the colour of a cluster."""
    return COLOURS[number % len(COLOURS)]


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or else those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def fitted(model: Any) -> Any:
    """Return what a fitted estimator holds. The commands pass that itself."""
    return model._fitted() if hasattr(model, "_fitted") else model


def label_y(ax: Axes, label: str) -> None:
    """Label the y axis, with few ticks and short ones."""
    ax.set_ylabel(label, parse_math=False)
    ax.yaxis.set_major_locator(MaxNLocator(4))
    if max(map(abs, ax.get_ylim())) >= 1e4:
        ax.yaxis.set_major_formatter(EngFormatter(sep=""))


def spaced_ticks(ax: Axes, names: list[str]) -> None:
    """Name as many of the points 0, 1, 2, ... as there is room for."""
    room = min(44 // (min(max(map(len, names)), 16) + 2), 7)
    strides = (n for n in (1, 2, 3, 4, 6, 7, 12, 14, 24, 48, 96, 480) if len(names) <= n * room)
    stride = next(strides, 0)
    if not stride or stride > len(names) // 2 + 1:
        stride = -(-len(names) // room)
    ticks = range(0, len(names), stride)
    ax.set_xticks(ticks, [names[k][:16] for k in ticks], parse_math=False)


def figure_text(number: float) -> str:
    """Write a number with about three digits, and never with an exponent unless it is tiny."""
    if math.isnan(number):
        return ""
    if number == 0 or abs(number) < 1e-4:
        return f"{number:.2g}"
    return f"{number:,.{max(2 - math.floor(math.log10(abs(number))), 0)}f}"


def svg(draw: Callable[[Axes], object], description: str, height: float = 2.7) -> Markup:
    """Draw a figure that is readable at a phone's width. Fixed margins halve the time it takes."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure, text = Figure((4.4, height)), io.StringIO()
        draw(figure.add_axes((0.165, 0.55 / height, 0.795, 1 - 0.68 / height)))
        figure.savefig(text, format="svg", transparent=True, metadata={"Date": None})
    body = re.sub(r"<metadata>.*?</metadata>| id=\"\w+_\d+\"", "", text.getvalue(), flags=re.S)
    body = re.sub(r"font-family: [^;\"]*", "font-family: inherit", body.partition("<svg ")[2])
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(body)


def render(template: str, **content: Any) -> str:
    """Fill a template in. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure_text, "count": "{:,}".format, "share": "{:.0%}".format}
    environment.globals |= {"colour": colour, "version": __version__}
    return environment.get_template(template).render(content)
