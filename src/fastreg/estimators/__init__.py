"""Estimators with scikit-learn's interface. They translate arguments and results for the solvers."""
