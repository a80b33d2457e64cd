"""Model files written by release 0.1.0 (commit f057148) open whole.

as-read-then.json records what that release itself read from them.
"""

import json
import math
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import qpsvm

FOLDER = Path(__file__).with_name("version-1")
RECORDS = json.loads((FOLDER / "as-read-then.json").read_text())

X = [[0, 1], [1, 0], [1, 2], [2, 2], [3, 0], [4, 1], [2, 1], [0, 4], [1, 5], [3, 3]]
y = [1, 1, 1, 2, 2, 2, 1, 3, 3, 3]


@pytest.mark.parametrize("name", RECORDS)
def test_a_file_reads_as_it_did_and_survives_being_saved_again(name, tmp_path):
    then, model = RECORDS[name], qpsvm.load_model(FOLDER / f"{name}.qpsvm")
    qpsvm.save_model(model, tmp_path / "again")
    for each in model, qpsvm.load_model(tmp_path / "again"):
        assert_allclose(each.pair_values(then["X"]), then["values"], atol=1e-12)
        assert (each.predict(then["X"]).tolist(), each.C) == (then["labels"], then["C"])
        for certificate, record in zip(each.certificates, then["certificates"], strict=True):
            assert certificate.summary() == record["summary"]
            assert certificate.table.kind.tolist() == record["kinds"]
            assert certificate.margins.tolist() == record["margins"]


def test_names_weights_and_the_tie_rule_are_kept():
    path = FOLDER / "rbf-scaled.qpsvm"
    model = qpsvm.load_model(path)
    assert (model.feature_names, model.break_ties) == (("a", "b"), True)
    assert model.class_weights.tolist() == [1, 2, 1]
    assert all(each.optimal for each in qpsvm.audit(path, X, y, [1, 2, 0, 1, 1, 3, 1, 1, 2, 1]))


def test_a_hard_margin_from_the_command_line():
    # The hard margin between the standardised points -1 and 1 is f(x) = (x - 15) / 5.
    model = qpsvm.load_model(FOLDER / "hard-margin.qpsvm")
    assert_allclose(model.decision_function([[0.0], [25]]), [-3, 2])
    assert model.predict([[14.0], [16]]).tolist() == ["cold", "warm"]
    assert (model.C, model.schema.label.name) == (math.inf, "feel")
    assert model.certificates[0].optimal
    assert model.certificates[0].primal == pytest.approx(0.5)


def test_a_kernel_model_from_libsvm_keeps_its_serial_numbers():
    model = qpsvm.load_model(FOLDER / "libsvm-kernel.qpsvm")
    assert model.schema == qpsvm.Schema(2, (-1, 1), index_base=1, precomputed=True)
    assert model.serials.tolist() == [1, 2]
