"""Files as they were published, against the sizes that their descriptions give."""

import numpy as np
import pytest

from qpsvm.data.reading import read_data


@pytest.mark.parametrize(
    ("name", "label", "shape", "n_classes", "first_value"),
    [
        ("testSet.txt", None, (100, 2), 2, 3.542485),
        ("heart_scale", None, (270, 13), 2, 0.708333),
        ("as-found/wdbc.csv", "diagnosis", (569, 30), 2, 17.99),
        ("as-found/mushrooms.csv.xz", "class", (8124, 117), 2, 0),
        ("as-found/Dry_Bean_Dataset.csv.xz", None, (10833, 16), 7, 28395),
        ("as-found/eeg_eye_state.arff.xz", None, (14980, 14), 2, 4329.23),
        ("as-found/MQ2008_Fold1_vali.txt.xz", None, (2707, 46), 3, 1),
        ("as-found/adult.tst.bz2", None, (16281, 123), 2, 1),
        ("as-found/w1a_crlf.txt", None, (2477, 300), 2, 0),
        ("as-found/watermelon3_0a_Ch.txt", None, (17, 2), 2, 0.697),
        ("as-found/watermelon3_0_Ch.csv", None, (17, 19), 2, 0),
    ],
)
def test_shape_and_classes(public_data, name, label, shape, n_classes, first_value):
    data = read_data(public_data / name, label)
    assert (data.X.shape, len(np.unique(data.y)), data.X[0, 0]) == (shape, n_classes, first_value)


def test_arff_and_libsvm_copies_agree(public_data):
    arff = read_data(public_data / "as-found/eeg_eye_state.arff.xz")
    libsvm = read_data(public_data / "eeg-eye-state.xz")
    assert np.array_equal(arff.X, libsvm.X.toarray())
    assert np.array_equal(2 * arff.y - 1, libsvm.y)
