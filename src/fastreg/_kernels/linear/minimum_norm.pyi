GROWTH: tuple[float, float]
