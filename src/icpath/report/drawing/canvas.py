"""What all plots share: colours, axes, safe text, and the way into the page."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from icpath.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, UP, DOWN, PALE, GREY = "#1f4e79", "#b5482a", "#2a6fb0", "#d5dbe1", "#6b7480"


def axes_for(ax: "Axes | None") -> Any:
    axes = ax or import_extra("matplotlib.pyplot", "report").subplots(layout="constrained")[1]
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def plain(text: str, width: int = 60, lines: int = 1) -> str:
    """Wrapped and cut to size, and safe from being typeset as a formula."""
    pieces = textwrap.wrap(text, width, break_on_hyphens=False)
    if len(pieces) > lines:
        pieces[lines - 1 :] = [" ".join(pieces[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(pieces).replace("$", r"\$")


def as_percent(*scales: Any) -> None:
    for scale in scales:
        scale.set_major_formatter(lambda value, _: f"{100 * value:.6g}%")


def legend_above(axes: Any, columns: int, **style: float) -> None:
    axes.legend(frameon=False, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, **style)


def embedded(
    description: str, draw: Callable[..., Any], *given: Any, width: float = 4.2, height: float = 3.0
) -> dict[str, str]:
    """A plot as an image for the page. `draw` takes what is `given`, and then the axes."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    # The browser sets the text, so that it has the glyphs of every script.
    style: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "icpath",
        "font.size": 9.5,
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "text.usetex": False,
        "text.parse_math": True,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure(figsize=(width, height)), io.BytesIO()
        axes = axes_for(figure.subplots())
        draw(*given, axes)
        if axes.get_in_layout():  # unless `draw` has placed it. An engine on the figure would draw it twice.
            TightLayoutEngine(pad=0.8).execute(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return {
        "description": description,
        "source": "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode(),
    }
