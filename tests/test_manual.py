"""The Python examples of the README and the docs run, page by page."""

import re
from pathlib import Path

import pytest

from qpsvm.backends import registry

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if blocks])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setattr(registry, "_backends", dict(registry._backends))
    namespace = {"__name__": "example"}
    for block in EXAMPLES[page]:
        exec(compile(block, page, "exec"), namespace)
    assert "qpsvm" in namespace


def test_every_public_name_is_in_the_reference():
    import qpsvm

    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in qpsvm.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(qpsvm, name) for name in qpsvm.__all__)
