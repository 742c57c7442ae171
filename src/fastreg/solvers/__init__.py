"""Fits with the least overhead: arrays in, a small result out."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(
    __name__,
    {
        "_elastic_net": ["elastic_net"],
        "_glm": ["glm"],
        "_grouped": ["ols_grouped"],
        "_huber": ["huber"],
        "_least_squares": ["ols", "ridge"],
        "_ransac": ["ransac"],
        "_result": ["LinearFit"],
        "_rolling": ["ols_rolling"],
        "_theil_sen": ["theil_sen"],
        "_theil_sen_line": ["theil_sen_line"],
    },
)
