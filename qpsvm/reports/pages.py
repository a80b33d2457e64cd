"""Self-contained HTML pages: templates that escape all text, and plots that travel inside."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable
from typing import IO, Any

import jinja2
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qpsvm.common.atomic import atomic_write
from qpsvm.problems.status import VERIFIED
from qpsvm.reports.style import Style

WIDTH = 7.0  # inches
# A browser draws the text of an SVG. Publishers refuse Type 3 fonts, Matplotlib's default for PDF.
FONTS: Style = {"svg.fonttype": "none", "pdf.fonttype": 42}


def save_drawing(
    file: IO[bytes], draw: Callable[[Axes], Any], height: float, **saving: Any
) -> None:
    """What `draw` puts on an Axes, by `savefig`. It leaves pyplot and its windows alone."""
    with style.context(["default", FONTS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH, height), layout="compressed")
        draw(figure.subplots())
        figure.savefig(file, dpi=150, **saving)


def picture(draw: Callable[[Axes], Any], height: float = 4.0) -> str:
    """The drawing as a data URI."""
    svg = io.BytesIO()
    save_drawing(svg, draw, height, format="svg", metadata={"Date": None, "Creator": None})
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
    environment.tests["verified"] = lambda name: name in VERIFIED
    page = environment.get_template(template).render(values)
    with atomic_write(path, "wb") as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid Unicode


def _number(value: float, spec: str = ".3g") -> str:
    return "\N{EN DASH}" if math.isnan(value) else format(value, spec) if value else "0"
