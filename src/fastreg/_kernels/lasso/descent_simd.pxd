# The inner loops of csrc/descent.h, which documents them.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "descent.h" nogil:
    enum: FR_SKETCH_PADDING
    enum: FR_SIDES
    void fr_weighted_axpy(ptrdiff_t n, double alpha, const double* w, const double* x, double* y)
    void fr_rotate(ptrdiff_t n, double c, double s, double* x, double* y)
    double fr_centred_squares(ptrdiff_t n, const double* x, const double* w, double weight,
                              double* mean)
    double fr_sketch(ptrdiff_t words, const double* x, int32_t* sketch)
    double fr_sketch_dot(ptrdiff_t words, const int32_t* sketch, const float* v)
    void fr_cross(ptrdiff_t rows, const double* a, ptrdiff_t left, const double* b,
                  ptrdiff_t right, ptrdiff_t ld, double* out, ptrdiff_t ld_out)
    void fr_forward_solves(ptrdiff_t size, const double* L, ptrdiff_t ld, double* b)
    void fr_add_columns(ptrdiff_t n, ptrdiff_t count, const double** columns, ptrdiff_t start,
                        const double* factors, const double* w, double* y)
    void fr_subtract_dots(ptrdiff_t n, ptrdiff_t count, const double** columns, const double* v,
                          double* out)
    void prefetch "__builtin_prefetch"(const void* address)
