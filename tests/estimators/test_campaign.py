"""A seeded slice of the campaign on the estimators."""

from model_campaign import ESTIMATORS, trial


def test_random_fits_have_true_bounds_and_predict_what_was_certified():
    outcomes = {seed: trial(seed) for seed in range(120)}
    assert {seed: faults for seed, (_, _, faults) in outcomes.items() if faults} == {}
    verified = {name for name, status, _ in outcomes.values() if status == "optimal"}
    assert verified == set(ESTIMATORS)
