# The inner loops of csrc/, which documents them. Each call runs the build chosen for the processor.
from libc.stddef cimport ptrdiff_t


cdef extern from "block.h" nogil:
    enum: FR_PADDING
    ctypedef struct fr_rows:
        const char* start
        ptrdiff_t stride
        const ptrdiff_t* index
        bint is_float, transposed
        ptrdiff_t count, m
        const double* shift
    void fr_dot_rows(const fr_rows* x, const double* v, double start, double* out)
    void fr_combine_rows(const fr_rows* x, const double* r, double* out)
    void fr_pack_rows(const fr_rows* x, double* block, ptrdiff_t ld)
    void fr_pack_columns(const char* source, ptrdiff_t stride, bint is_float, ptrdiff_t count,
                         ptrdiff_t m, const double* shift, double* block, ptrdiff_t ld)
    void fr_scale_rows(double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                       const double* factor)
    void fr_matvec(const double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, const double* v,
                   double start, double* out)
    void fr_rmatvec(const double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                    const double* r, double* out)
    ctypedef struct fr_ahead:
        const char* start
        ptrdiff_t stride, bytes, runs
    void fr_gram(const double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m, double* gram,
                 fr_ahead ahead)
    void fr_extend_range(ptrdiff_t rows, const double* x, const double* weight, double* highest,
                         double* negated_lowest)
    double fr_sum(ptrdiff_t n, const double* x)
    double fr_dot(ptrdiff_t n, const double* a, const double* b)
    void fr_axpy(ptrdiff_t n, double alpha, const double* x, double* y)
    void fr_sqrt(ptrdiff_t n, const double* x, double* out)


cdef extern from "precise.h" nogil:
    void fr_precise_gram(const double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                         double* norms, double* hi, double* lo)
    void fr_precise_residual(const double* block, ptrdiff_t ld, ptrdiff_t rows, ptrdiff_t m,
                             const double* v, double intercept, const double* y, double* hi,
                             double* lo)
    void fr_precise_weigh(ptrdiff_t rows, const double* weight, double* hi, double* lo)
    void fr_precise_dot(ptrdiff_t n, const double* a_hi, const double* a_lo, const double* b_hi,
                        const double* b_lo, double* hi, double* lo)
