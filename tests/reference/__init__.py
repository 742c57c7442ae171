"""Short pure-NumPy implementations that the tests and benchmarks compare against."""
