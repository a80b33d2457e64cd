"""The commands on kernels that are not positive semidefinite."""

import numpy as np


def test_a_sigmoid_model_is_kkt_and_has_nothing_to_prove(qpsvm):
    status, out, _ = qpsvm("train iris.csv model --kernel sigmoid --scale")
    assert (status, out.count("not positive semidefinite")) == (0, 1)
    assert "kkt at tol" in out
    assert "lower bound" not in out
    assert qpsvm("verify model iris.csv")[0] == 0
    assert qpsvm("verify model iris.csv -C 2")[0] == 1
    status, out, _ = qpsvm("verify model iris.csv --prove")
    assert (status, out.count("no bound can be proved")) == (1, 3)
    assert qpsvm("tune iris.csv --kernel sigmoid --scale -C 1,10 --gamma 0.01,0.3")[0] == 0


def test_a_gram_matrix_of_six_digits_trains(qpsvm):
    # The nearest rows of the two classes are 2/3 apart, so |w|^2 / 2 is 4.5.
    x = np.array([-7, -4, -2, -1, 1, 2, 5, 8]) / 3
    np.savetxt("gram.csv", np.column_stack([np.outer(x, x), x > 0]), "%g", ",")
    status, out, _ = qpsvm("train gram.csv model --kernel precomputed -C 10")
    assert status == 0
    assert "objective (no bound) 4.5000" in out
    status, _, error = qpsvm("compare gram.csv --kernel precomputed")
    assert status == 2
    assert "printed to a few digits" in error
