"""The coordinate descent behind every L1 penalty."""
