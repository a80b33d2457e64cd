"""A model is a result: nothing changes it, and nothing in it goes unchecked."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import svm

import qpsvm
from qpsvm.estimators.conversion import model_of
from qpsvm.models.scaling import Scaling


def arrays_of(model):
    for value in (*vars(model).values(), model.scaling.mean, model.scaling.scale):
        if sparse.issparse(value):
            yield from (value.data, value.indices, value.indptr)
        elif isinstance(value, np.ndarray):
            yield value


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_every_array_is_read_only(blobs, tmp_path, monkeypatch, container, kernel):
    monkeypatch.setattr("qpsvm.models.scaling.DENSE_LIMIT", 0)
    X, y = blobs(3)
    X = container(np.c_[X, np.zeros((len(X), 20))])
    model = qpsvm.SVC(kernel=kernel, scale=True).fit(X, y).model_
    assert sparse.issparse(model.vectors) == sparse.issparse(X)
    expected = model.pair_values(X)
    qpsvm.save_model(model, tmp_path / "model")
    loaded, unpickled = qpsvm.load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for each in model, loaded, unpickled, copy.deepcopy(model):
        assert not any(array.flags.writeable for array in arrays_of(each))
        assert_array_equal(each.pair_values(X), expected)


def test_a_model_does_not_share_what_it_was_made_from(blobs):
    X, y = blobs()
    theirs = svm.SVC().fit(X, y)
    model = model_of(theirs)
    expected = model.decision_function(X)
    theirs.support_vectors_[:] = 0
    assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_writing_to_an_attribute_of_svc_does_not_spoil_it(blobs, container):
    X, y = blobs()
    svc = qpsvm.SVC(kernel="linear").fit(container(X), y)
    names = "classes_ support_ support_vectors_ dual_coef_ intercept_ coef_ class_weight_"
    before = pickle.dumps(svc.model_)
    for name in names.split():
        value = getattr(svc, name)
        array = value.data if sparse.issparse(value) else value
        if array.flags.writeable:
            array[...] = 0
    assert pickle.dumps(svc.model_) == before


def stray_index(model):
    vectors = sparse.csr_array(model.vectors)
    vectors.indices[0] = 10**6
    return {"vectors": vectors}


@pytest.mark.parametrize(
    "change",
    [
        lambda m: {"alpha": m.alpha[:, :-1]},
        lambda m: {"vectors": m.vectors[:-1]},
        lambda m: {"n_features": m.n_features + 1},
        lambda m: {"classes": m.classes[:2]},
        lambda m: {"intercepts": m.intercepts[:1]},
        lambda m: {"owners": m.owners + 1},
        lambda m: {"owners": m.owners[::-1]},
        lambda m: {"owners": m.owners / 2},
        lambda m: {"support": -m.support},
        lambda m: {"precedence": np.zeros(3, int)},
        lambda m: {"w": np.zeros((3, m.n_features))},
        lambda m: {"kernel": replace(m.kernel, name="linear"), "against_rest": True},
        lambda m: {"kernel": replace(m.kernel, name="precomputed"), "vectors": m.vectors[:, :0]},
        lambda m: {"scaling": Scaling(np.zeros(1), np.ones(1))},
        lambda m: {"class_weights": np.ones(2)},
        lambda m: {"feature_names": ("a",)},
        lambda m: {"certificates": m.certificates[:1]},
        stray_index,
    ],
)
def test_parts_that_do_not_fit_are_refused(blobs, change):
    model = qpsvm.SVC().fit(*blobs(3)).model_
    with pytest.raises(ValueError, match="do not fit together"):
        replace(model, **change(model))
