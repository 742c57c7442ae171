"""Benchmarks: fastreg beside the pure-NumPy references and the installed peers."""
