"""The manual as a site: `make docs`. Its sources are the pages that GitHub shows."""

import re
from pathlib import Path

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.ext.napoleon import NumpyDocstring
from sphinx.util.logging import getLogger

from qpsvm import __version__

ROOT = Path(__file__).parents[1]
MATHML = LatexToMathML(fancy_error=False)

project, release = "qpsvm", __version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst", "notebooks/*.ipynb"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
myst_dmath_double_inline = True
nb_execution_mode = "off"  # `make notebooks` runs them
smartquotes = False

default_role = "literal"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_google_docstring = napoleon_numpy_docstring = False  # `convert_docstring` calls it
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"qpsvm {release}"
html_math_renderer = "mathml"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_show_sphinx = False


def add_sidebar(app, page, source):
    """Order the sidebar as the README's table of pages, so that a page left out of it fails."""
    if page != root_doc:
        return
    manual = re.findall(r"\((docs/[\w-]+)\.md\)", source[0].partition("## The manual")[2])
    lessons = sorted(f"notebooks/{path.stem}" for path in ROOT.glob("notebooks/*.ipynb"))
    parts = {
        "Manual": [*dict.fromkeys(manual), "docs/reference"],
        "Lessons": lessons,
        "Project": ["CONTRIBUTING", "CHANGELOG"],
    }
    source[0] = source[0].replace("](notebooks)", f"]({lessons[0]}.ipynb)")  # a site has no folders
    for caption, pages in parts.items():
        lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def write_mathml(writer, node):
    """Browsers draw MathML themselves, so the site loads no script or font from elsewhere."""
    latex, block = node.astext(), isinstance(node, nodes.math_block)
    on_github = writer.builder.current_docname.startswith("docs/")
    if on_github and (lost := re.search(r"\\[,;:!{}|#%_]", latex)):
        getLogger(__name__).warning("GitHub drops the backslash of %s", lost[0], location=node)
    try:
        writer.body.append(MATHML.convert_with_local_state(latex, displaystyle=block))
    except LatexError as error:
        getLogger(__name__).warning("in %s: %s", latex, error, location=node)
    raise nodes.SkipNode


def convert_docstring(app, kind, name, thing, options, lines):
    if kind == "module":
        lines.clear()
    elif kind not in ("attribute", "property"):  # whose text before a colon it takes for a type
        # Prose after a list of parameters would be read as one more of them.
        text = re.sub(r"(?s)(---\n.*\n\n)(?=\S(?!.*---\n))", r"\1Notes\n-----\n", "\n".join(lines))
        lines[:] = NumpyDocstring(text, app.config, app, kind, name, thing).lines()
    lines[:] = [line.replace("|", r"\|") for line in lines]  # |w| is a norm, and no substitution


def setup(app):
    app.connect("autodoc-process-docstring", convert_docstring)
    app.connect("source-read", add_sidebar)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
