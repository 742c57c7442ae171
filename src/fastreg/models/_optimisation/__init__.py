"""The searches behind `optim` and `mle`."""
