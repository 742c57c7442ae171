# The inner loops of csrc/descent.h, which documents them.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "descent.h" nogil:
    enum: FR_SKETCH_PADDING
    void fr_weighted_axpy(ptrdiff_t n, double alpha, const double* w, const double* x, double* y)
    void fr_rotate(ptrdiff_t n, double c, double s, double* x, double* y)
    double fr_centred_squares(ptrdiff_t n, const double* x, const double* w, double weight,
                              double* mean)
    double fr_sketch(ptrdiff_t words, const double* x, int32_t* sketch)
    double fr_sketch_dot(ptrdiff_t words, const int32_t* sketch, const float* v)
