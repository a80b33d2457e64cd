"""Self-contained HTML pages: templates that escape all text, and plots that travel inside."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qpsvm.common.atomic import atomic_write

WIDTH = 7.0  # inches


def picture(draw: Callable[[Axes], Any], height: float = 4.0) -> str:
    """A data URI of what `draw` puts on an Axes. It leaves pyplot and its windows alone."""
    svg = io.BytesIO()
    with style.context(["default", {"svg.fonttype": "none"}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure = Figure(figsize=(WIDTH, height), layout="compressed")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Fill in a template, given as "package/file"."""
    packages = {
        name: jinja2.PackageLoader(f"qpsvm.{name}", ".")
        for name in {"reports", template.split("/")[0]}
    }
    environment = jinja2.Environment(
        loader=jinja2.PrefixLoader(packages),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    page = environment.get_template(template).render(values)
    with atomic_write(path, "wb") as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid Unicode


def _number(value: float, spec: str = ".3g") -> str:
    return "\N{EN DASH}" if math.isnan(value) else format(value, spec) if value else "0"
