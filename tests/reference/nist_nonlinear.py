"""NIST's nonlinear regression problems, read from their files and written as likelihoods."""

import re
from types import SimpleNamespace

import numpy as np
from numpy import arctan, cos, exp, pi, sin


def _rational(x, *b):
    top, bottom = b[: len(b) // 2 + 1], b[len(b) // 2 + 1 :]
    return np.polyval(top[::-1], x) / np.polyval([*bottom[::-1], 1], x)


def _peaks(x, a, b, c, d, e, f, g, h):
    return a * exp(-b * x) + c * exp(-(((x - d) / e) ** 2)) + f * exp(-(((x - g) / h) ** 2))


def _decays(x, a, b, c, d, e, f):
    return a * exp(-b * x) + c * exp(-d * x) + e * exp(-f * x)


def _cycles(x, level, *b):
    cycles = [(12, *b[:2]), b[2:5], b[5:]]
    return level + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in cycles)


MODELS = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    **dict.fromkeys(["BoxBOD", "Misra1a"], lambda x, a, b: a * (1 - exp(-b * x))),
    **dict.fromkeys(["Chwirut1", "Chwirut2"], lambda x, a, b, c: exp(-a * x) / (b + c * x)),
    "DanWood": lambda x, a, b: a * x**b,
    "ENSO": _cycles,
    "Eckerle4": lambda x, a, b, c: a / b * exp(-0.5 * ((x - c) / b) ** 2),
    **dict.fromkeys(["Gauss1", "Gauss2", "Gauss3"], _peaks),
    **dict.fromkeys(["Hahn1", "Kirby2", "Thurber"], _rational),
    **dict.fromkeys(["Lanczos1", "Lanczos2", "Lanczos3"], _decays),
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * exp(b / (x + c)),
    "MGH17": lambda x, a, b, c, d, e: a + b * exp(-x * d) + c * exp(-x * e),
    "Misra1b": lambda x, a, b: a * (1 - (1 + b * x / 2) ** -2),
    "Misra1c": lambda x, a, b: a * (1 - (1 + 2 * b * x) ** -0.5),
    "Misra1d": lambda x, a, b: a * b * x / (1 + b * x),
    "Nelson": lambda x, a, b, c: a - b * x[0] * exp(-c * x[1]),
    "Rat42": lambda x, a, b, c: a / (1 + exp(b - c * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + exp(b - c * x)) ** (1 / d),
    "Roszman1": lambda x, a, b, c, d: a - b * x - arctan(c / (x - d)) / pi,
}


def read(path):
    """Return a problem's `starts`, `certified` values, `n`, and `residuals(b)`."""
    lines = path.read_text().splitlines()
    rows = [line.split()[2:] for line in lines[:60] if re.match(r"\s*b\d+ *=", line)]
    *starts, certified, _ = np.array(rows, dtype=float).T
    y, *x = np.loadtxt(lines[60:]).T
    y, x = (np.log(y), x) if path.stem == "Nelson" else (y, x[0])
    model = MODELS[path.stem]
    return SimpleNamespace(
        starts=starts, certified=certified, n=len(y), residuals=lambda b: y - model(x, *b)
    )


def observed_errors(problem):
    """Return the standard errors from the exact Hessian; NIST's leave out its second term."""

    def jacobian(b):
        return np.array([problem.residuals(b + 1e-40j * e).imag / 1e-40 for e in np.eye(len(b))]).T

    b = problem.certified
    for _ in range(3):
        Q, R = np.linalg.qr(jacobian(b))
        frame = np.linalg.inv(R)
        b = b - frame @ (Q.T @ problem.residuals(b))
    r = problem.residuals(b)
    h = 1e-5 / np.abs(frame / b[:, None]).max(axis=0)
    bends = [r @ (jacobian(b + step) - jacobian(b - step)) @ frame for step in (frame * h).T]
    hessian = np.eye(len(b)) + np.array(bends) / (2 * h[:, None])
    return np.sqrt(np.diag(frame @ np.linalg.solve(hessian, frame.T)) * (r @ r) / problem.n)


def likelihood(problem, start, form):
    """Return `mle`'s arguments, with sigma "bounded", "free", on the "log" scale or "profiled"."""
    n, names = problem.n, [f"b{j + 1}" for j in range(len(start))]

    def rss(values):
        residuals = problem.residuals([values[name] for name in names])
        return residuals @ residuals

    def nll(**values):
        if form == "profiled":
            return n / 2 * np.log(rss(values))
        sigma = exp(values["s"]) if form == "log" else values["s"]
        return n * np.log(sigma * np.sqrt(2 * pi)) + rss(values) / (2 * sigma**2)

    values = dict(zip(names, start, strict=True))
    if form != "profiled":
        values["s"] = 0.0 if form == "log" else 1.0
    return {"nll": nll, "start": values, "lower": {"s": 0} if form == "bounded" else None}
