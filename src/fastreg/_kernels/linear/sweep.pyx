"""The inner loops of the solvers' Sweep, which describes the arrays. All are contiguous."""
import numpy as np

cimport numpy as cnp

from fastreg._kernels.design cimport doubles
from fastreg._kernels.simd cimport fr_axpy, fr_dot

cnp.import_array()


cdef inline char* flags(cnp.ndarray mask) noexcept:
    return <char*> cnp.PyArray_DATA(mask)


def sweep_chosen(vectors, columns, y, residual, swept, chosen, double tolerance):
    """Take out the swept columns that are not chosen, then sweep in the independent chosen ones."""
    cdef Py_ssize_t i, j, p = len(vectors), m = len(y)
    cdef double* V = doubles(vectors)
    cdef double* X = doubles(columns)
    cdef double* r = doubles(residual)
    cdef char* is_in = flags(swept)
    cdef char* wanted = flags(chosen)
    cdef double* v
    cdef double square, overlap
    cdef char adding
    for adding in range(2):
        for j in range(p):
            if wanted[j] != adding or is_in[j] == adding:
                continue
            v = V + j * m
            square = fr_dot(m, v, v)
            if adding and square <= tolerance * tolerance:
                continue
            for i in range(p):
                if is_in[i]:
                    overlap = fr_dot(m, V + i * m, X + j * m if adding else v)
                else:
                    overlap = fr_dot(m, V + i * m, v) if adding else -fr_dot(m, X + i * m, v)
                if i != j:
                    fr_axpy(m, -overlap / square, v, V + i * m)
            overlap = -fr_dot(m, r, v) if adding else fr_dot(m, doubles(y), v)
            fr_axpy(m, overlap / square, v, r)
            for i in range(m):
                v[i] /= square
            is_in[j] = adding


def single_changes(list groups, vectors, y, residual, swept, chosen, double tolerance):
    """The changes in the rank and the sum of squares if each slice of columns were moved.

    Also returns the positions of the slices that are left to do: those of several columns, and
    the chosen ones if some chosen column is aliased.
    """
    cdef Py_ssize_t i, j, m = len(y)
    ranks, squares, left = np.zeros(len(groups)), np.zeros(len(groups)), []
    cdef char* is_in = flags(swept)
    cdef char* wanted = flags(chosen)
    cdef bint has_aliases = False
    cdef double* v
    cdef double square, part, sign
    for j in range(len(vectors)):
        has_aliases |= is_in[j] != wanted[j]
    for i in range(len(groups)):
        j = groups[i].start
        if groups[i].stop > j + 1 or (has_aliases and wanted[j]):
            left.append(i)
            continue
        v, sign = doubles(vectors) + j * m, -1 if is_in[j] else 1
        square, part = fr_dot(m, v, v), fr_dot(m, v, doubles(y if is_in[j] else residual))
        if square > tolerance * tolerance:
            doubles(ranks)[i], doubles(squares)[i] = sign, -sign * part * part / square
    return ranks, squares, left
