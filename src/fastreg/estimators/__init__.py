"""Estimators with scikit-learn's interface. They only translate arguments and results."""
