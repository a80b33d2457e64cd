"""The scikit-learn estimators, and audits of models trained elsewhere."""
