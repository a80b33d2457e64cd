import base64
import math
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import qpsvm


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.words = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.words += [text.strip()] if text.strip() else []

    def drawn_text(self):
        pictures = (base64.b64decode(link.partition(",")[2]) for link in self.links)
        return {text for svg in pictures for text in ElementTree.fromstring(svg).itertext()}


@pytest.mark.filterwarnings("error")
def test_the_page_is_self_contained_and_keeps_text_as_text(tmp_path):
    (tmp_path / "a&b.csv").write_text(
        "<script>$a_$,长度,class\n3,3,<i>\n4,3,<i>\n1,1,<b>\n", encoding="utf-8"
    )
    data = qpsvm.read_data(tmp_path / "a&b.csv", encoding="utf-8")
    problem, path = qpsvm.Problem(data.X, data.y), tmp_path / "report.html"
    table = qpsvm.write_report(
        path, problem, data=data, settings={"command": "<u>"}, backends=["smo", "cvxopt"], tol=1e-7
    )
    assert table["primal"].tolist() == pytest.approx([0.25] * 3)
    page = Page(path)
    assert not page.tags & {"script", "i", "b", "u"}
    assert [link[:26] for link in page.links] == ["data:image/svg+xml;base64,"] * 5
    assert {"Solvers compared on a&b.csv", "<i>", "<u>", "1e-07", np.__version__} <= {*page.words}
    assert any(words.startswith("Optimum in [0.2") for words in page.words)
    assert {"<script>$a_$", "长度", "class <b>"} <= page.drawn_text()


def test_the_worst_row_is_named(tmp_path, monkeypatch):
    def sloppy(problem, request):  # row 1 is clear of the margin, so its multiplier should be 0
        yield qpsvm.Answer(np.array([0.2, 0.05, 0.25]), -2.0, np.array([0.5, 0.5]))

    monkeypatch.setattr("qpsvm.backends.registry._backends", {})
    qpsvm.register_backend("sloppy", sloppy)
    solution = qpsvm.solve(qpsvm.Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1]), backend="sloppy")
    qpsvm.write_report(tmp_path / "report.html", [solution])
    words = Page(tmp_path / "report.html").words
    assert words[words.index("kind") + 1 :][:3] == ["1", "1", "0.05"]
    assert any("No row is verified" in each for each in words)


def test_inseparable_data_has_a_report_too(tmp_path):
    problem = qpsvm.Problem([[0], [1], [2]], [1, 0, 1], math.inf)
    qpsvm.write_report(tmp_path / "report.html", problem, backends="cvxopt")
    assert any(words.startswith("Not separable") for words in Page(tmp_path / "report.html").words)


def test_bad_arguments_leave_an_old_report_alone(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    problem = qpsvm.Problem([[0], [1]], [0, 1])
    solution = qpsvm.solve(problem)
    for comparison, options, message in [
        (problem, {"backend": "smo"}, "Did you mean 'backends'"),
        (qpsvm.compare(problem, backends="smo"), {}, "A table is not enough"),
        ([solution, qpsvm.solve(problem.with_C(2))], {}, "the same Problem"),
        ([solution], {"tol": 1e-3}, "tol cannot apply"),
    ]:
        with pytest.raises(ValueError, match=message):
            qpsvm.write_report(path, comparison, **options)
    assert path.read_text() == "old"
    with pytest.raises(ValueError, match="folder that exists"):
        qpsvm.write_report(tmp_path / "absent" / "report.html", problem)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("given", "words", "drawn"),
    [
        ({"family": "nu_svc"}, {"nu", "functional margin"}, "margins"),
        ({"family": "one_class"}, {"nu", "decision value"}, "inside"),
        ({"family": "nu_svr"}, {"nu", "C", "residual"}, "target"),
        ({"family": "epsilon_svr", "epsilon": 9}, {"epsilon", "inside the tube"}, "target"),
    ],
)
def test_a_report_speaks_its_familys_words(tmp_path, given, words, drawn):
    problem = qpsvm.Problem([[3, 3], [4, 3], [1, 1]], [1, 1, -1], **given)
    table = qpsvm.write_report(tmp_path / "report.html", problem, backends="cvxopt")
    page = Page(tmp_path / "report.html")
    assert set(table["status"]) == {"optimal"}
    assert {given["family"], *words} <= {*page.words}
    assert ("class" in page.words) == (problem.classes is not None)
    assert drawn in page.drawn_text()


@pytest.mark.filterwarnings("error")
def test_a_certificate_has_a_page(tmp_path):
    problem = qpsvm.Problem([[3, 3], [4, 3], [1, 1]], ["<i>", "<i>", "<b>"])
    found = qpsvm.verify(problem, [0.25, 0.1, 0.25], -2)
    table = qpsvm.write_report(tmp_path / "report.html", found)
    page = Page(tmp_path / "report.html")
    assert table["alpha"].tolist() == [0.25, 0.1, 0.25]
    assert page.words[page.words.index("kind") + 1 :][:3] == ["1", "<i>", "0.1"]
    assert str(*found.slips) in page.words
    assert (len(page.links), page.tags & {"i", "b"}) == (3, set())


@pytest.mark.filterwarnings("error")
def test_stored_and_infeasible_certificates_have_pages(tmp_path):
    X, y = [[0], [1], [2]], [1, 0, 1]
    for found, pictures, word in (
        (qpsvm.SVC().fit(X, y).certificates_[0], 2, "1 against 0"),
        (qpsvm.SVR().fit(X, y).certificates_[0], 2, "residual"),
        (qpsvm.solve(qpsvm.Problem(X, y, math.inf)).certificate, 0, "Verdict: infeasible."),
    ):
        qpsvm.write_report(tmp_path / "report.html", found)
        page = Page(tmp_path / "report.html")
        assert (len(page.links), word in page.words) == (pictures, True)


def test_a_verdict_without_bounds_is_shown_as_good(tmp_path):
    X, y = [[0.0, 1], [1, 3], [2, 0], [3, 2]], [1, 1, -1, -1]
    problem = qpsvm.Problem(X, y, kernel="sigmoid", gamma=0.5, coef0=-1, allow_indefinite=True)
    qpsvm.write_report(tmp_path / "report.html", problem, backends="smo")
    assert '<span class="good">kkt</span>' in (tmp_path / "report.html").read_text("utf-8")
