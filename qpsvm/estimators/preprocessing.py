"""A Pipeline's imputers and scalers, as the one filling and the one scaling that a model holds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from qpsvm.estimators.from_sklearn import feature_names
from qpsvm.models.model import Model
from qpsvm.models.scaling import Scaling

HELD = (SimpleImputer, StandardScaler, MinMaxScaler, MaxAbsScaler)


def with_steps(steps: list[Any], model: Model) -> Model:
    """The model that does to raw rows what the steps and then `model` do."""
    for step in steps:
        if obstacle := _obstacle(step):
            held = ", ".join(kind.__name__ for kind in HELD)
            raise ValueError(f"A model file can hold the steps {held}, but not {obstacle}.")
    scaling, fill = model.scaling, model.fill
    for step in reversed(steps):
        if type(step) is SimpleImputer:
            fill = step.statistics_.astype(np.float64)
            continue
        own = Scaling.of_scaler(step)  # which passes NaN on, so filling may as well come first
        scaling, fill = (
            own.then(scaling) if scaling else own,
            None if fill is None else own.undo(fill),
        )
    return replace(model, scaling=scaling, fill=fill, feature_names=feature_names(steps[0]))


def _obstacle(step: Any) -> str | None:
    name = type(step).__name__
    if type(step) not in HELD:
        return name
    if getattr(step, "clip", False):
        return f"a {name} with clip=True"
    if type(step) is not SimpleImputer:
        return None
    if not pd.isna(step.missing_values):
        return f"a {name} with missing_values={step.missing_values!r} in place of NaN"
    if step.add_indicator and len(step.indicator_.features_):
        return f"a {name} with add_indicator=True"
    if pd.isna(step.statistics_).any():
        return f"a {name} that drops empty columns. Fit it with keep_empty_features=True"
    return None
