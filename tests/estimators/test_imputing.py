import numpy as np
import pytest
from scipy import sparse

from qpsvm.models.imputing import fill_values, with_gaps

NAN = np.nan


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_matrix])
def test_a_mean_counts_zeros_and_leaves_out_gaps_and_rows_without_weight(container):
    X = with_gaps(container([[0, NAN, NAN], [6, 1, NAN], [NAN, 4, NAN], [9, 1, 7]]))
    assert fill_values(X).tolist() == [5, 2, 7]
    assert fill_values(X, np.array([1, 3, 1, 0.0])).tolist() == [3, 2.5, 0]
