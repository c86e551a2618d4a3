"""The frame that every report shares: one HTML file, with its styles and figures inside."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Callable
from importlib import metadata
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
    environment.globals |= {"colour": colour, "version": metadata.version("gpuclust")}
    return environment.get_template(template).render(content)
