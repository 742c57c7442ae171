"""A fit for the window that ends at each row.

Windows are fitted in batches from float64 summaries. Where that is not provably accurate, a second
moving window supplies a double-double summary, and a System solves it and decides its rank. That
window moves only on demand, and neither one's cost per row depends on its length.
"""
import numpy as np

from fastreg._limits import require_memory

cimport numpy as cnp
from libc.math cimport ilogb, sqrt
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastreg._kernels.design cimport (
    FLOAT32, Design, Matrix, Panel, dense_matrix, doubles, load_rows, panel_of,
)
from fastreg._kernels.double_double cimport Pair, accumulate_product
from fastreg._kernels.gram cimport Regression
from fastreg._kernels.linear.normal_equations cimport (
    System, close_system, factor_totals, open_system
)
from fastreg._kernels.linear.totals cimport Totals, totals_size, view_totals
from fastreg._kernels.many.results cimport (
    FR_BATCH, FR_DISCOUNTED_ROWS, FR_EXTENT, FR_MEAN, FR_MEAN_LOW, FR_SCATTER, FR_STRETCH, FR_TILE,
    FR_TILES, FR_UNPROVEN, FR_WEIGHT, aligned_zeros, finish_fit, fits_of, fr_fits, fr_line,
    fr_summary_size, fr_unit, fr_width,
)
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport (
    INTERRUPTED, NOT_FINITE, OK, Status, check, interrupted, parallel_for, threads_for,
)

cnp.import_array()

cdef extern from "many_fits.h" nogil:
    ctypedef struct fr_series:
        void (*load)(void* source, ptrdiff_t start, ptrdiff_t count, double* block) noexcept nogil
        void* source
        ptrdiff_t n, m
        bint centred, saw_infinity
        const double* weights
        const double* decays
        const ptrdiff_t* starts
        ptrdiff_t length
        double* block
        double* rows

    ctypedef struct fr_window:
        ptrdiff_t level, stretch, pivot, boundary, stop, current_checkpoint
        double* settled
        double* recent
        double* checkpoints
        double* run
        double* scratch

    void fr_fit_windows(fr_series* series, fr_window* window, const fr_fits* fits, ptrdiff_t first,
                        ptrdiff_t stop, double* scratch)
    void fr_summarise_precisely(fr_series* series, fr_window* window, ptrdiff_t last,
                                double* summary)
    void fr_apply_fits(fr_series* series, const fr_fits* fits, ptrdiff_t first, ptrdiff_t stop,
                       double* residuals, double* predictions)

cdef enum:
    STEP = 2 * FR_TILE  # windows fitted before their rows are used again
    TASK_ELEMENTS = 1 << 16
    RUN_DOUBLES = 1 << 15  # a run of suffixes that stays in cache

cdef double PRECISE_ROUNDING = 1e-30

ctypedef fused instant:
    cnp.int64_t
    double


cdef struct Rolling:
    Regression data
    const double* penalty
    fr_series series
    fr_fits fits
    double* residuals
    double* predictions
    Py_ssize_t per_task, level, checkpoints
    double* memory
    Py_ssize_t memory_per_thread


cdef void load_tile(void* source, ptrdiff_t start, ptrdiff_t count, double* block) noexcept nogil:
    cdef const Regression* data = <Regression*> source
    load_rows(data.X, start, count, NULL, block, FR_TILE)
    load_rows(data.Y, start, count, NULL, block + data.X.p * FR_TILE, FR_TILE)


cdef double residual_norm(Py_ssize_t p, const double* summary, const double* coef,
                          double* v) noexcept nogil:
    """√(vᵀ·scatter·v) for v = (coef, -1), from a precise summary."""
    cdef Py_ssize_t i, j, at, m = p + 1, low = m * fr_width(m)
    cdef const double* extent = summary + fr_line(m, FR_EXTENT)
    cdef double y_unit = fr_unit(extent[p])
    cdef Pair form = Pair(0, 0), row
    for j in range(p):
        v[j] = coef[j] / fr_unit(extent[j]) * y_unit
    v[p] = -1
    for i in range(m):
        row = Pair(0, 0)
        for j in range(i + 1):
            at = fr_line(m, FR_SCATTER + i) + j
            accumulate_product(&row.hi, &row.lo, summary[at], v[j] * (1 + (j < i)))
            row.lo += summary[at + low] * v[j] * (1 + (j < i))
        accumulate_product(&form.hi, &form.lo, row.hi, v[i])
        form.lo += row.lo * v[i]
    return sqrt(max(form.hi + form.lo, 0)) / y_unit


cdef Totals open_totals(const Regression* data, double* memory) noexcept nogil:
    cdef Py_ssize_t j, k, lead = data.fit_intercept
    cdef Totals totals = view_totals(memory, lead, data.X.p, lead + data.X.p + 1)
    cdef const Panel* panel
    for k in range(data.X.n_panels):
        panel = data.X.panels + k
        for j in range(panel.first, panel.first + panel.width):
            totals.is_float32[lead + j] = panel.kind == FLOAT32
    totals.rounding[0] = PRECISE_ROUNDING
    return totals


cdef void fill_totals(Totals* totals, const double* summary) noexcept nogil:
    cdef Py_ssize_t i, j, at, m = totals.p + 1, lead = totals.lead, ld = totals.ld
    cdef double unit = fr_unit(sqrt(summary[FR_WEIGHT]))
    for i in range(ld if lead else 0):
        totals.hi[i * ld] = totals.lo[i * ld] = 0
    totals.hi[0], totals.exponent[0] = summary[FR_WEIGHT] * unit * unit, ilogb(unit)
    for i in range(m):
        totals.shift[lead + i] = summary[fr_line(m, FR_MEAN) + i]
        totals.exponent[lead + i] = ilogb(fr_unit(summary[fr_line(m, FR_EXTENT) + i]))
        at = (lead + i) * ld + lead
        for j in range(i + 1):
            totals.hi[at + j] = summary[fr_line(m, FR_SCATTER + i) + j]
            totals.lo[at + j] = summary[fr_line(m, FR_SCATTER + m + i) + j]


cdef Status fit_precisely(System* system, Totals* totals, const fr_fits* fits, Py_ssize_t index,
                          const double* summary, double* scratch) noexcept nogil:
    cdef Py_ssize_t p = fits.p
    cdef const double* mean_low = summary + fr_line(p + 1, FR_MEAN_LOW)
    cdef double* coef = fits.coef + index * p
    fill_totals(totals, summary)
    cdef Status status = factor_totals(system, totals, coef, fits.intercept + index)
    if status == OK:
        fits.intercept[index] += mean_low[p] - fr_dot(p, mean_low, coef)
        finish_fit(system, fits, index, summary[FR_DISCOUNTED_ROWS],
                   residual_norm(p, summary, coef, scratch) if fits.se else 0, scratch)
    return status


cdef Py_ssize_t window_size(const Rolling* job, bint precise) noexcept nogil:
    return fr_summary_size(job.series.m, precise) * (3 + job.checkpoints + (1 << job.level))


cdef fr_window open_window(const Rolling* job, bint precise, double* memory) noexcept nogil:
    cdef Py_ssize_t size = fr_summary_size(job.series.m, precise)
    cdef Py_ssize_t stretch = max(<Py_ssize_t> sqrt(job.series.length), FR_STRETCH)
    return fr_window(job.level, stretch, 0, 0, 0, -1, memory, memory + size, memory + 3 * size,
                     memory + (3 + job.checkpoints) * size, memory + 2 * size)


cdef Status fit_some(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Rolling* job = <Rolling*> context
    cdef fr_series series = job.series
    cdef Py_ssize_t i, stop, m = series.m, first = task * job.per_task
    cdef Py_ssize_t end = min(first + job.per_task, series.n)
    series.block = job.memory + worker * job.memory_per_thread
    series.rows = series.block + FR_TILE * fr_width(m)
    cdef double* batch = series.rows + FR_TILES * FR_TILE * fr_line(m, 1)
    cdef double* summary = batch + 3 * FR_BATCH * fr_summary_size(m, False)
    cdef double* scratch = summary + fr_summary_size(m, True)
    cdef double* windows = scratch + fr_summary_size(m, False)
    cdef fr_window quick = open_window(job, False, windows)
    windows += window_size(job, False)
    cdef fr_window precise = open_window(job, True, windows)
    cdef Totals totals = open_totals(&job.data, windows + window_size(job, True))
    cdef System system
    cdef Status status = open_system(&system, &job.data, job.penalty)
    while first < end and status == OK:
        stop = min(first + STEP, end)
        fr_fit_windows(&series, &quick, &job.fits, first, stop, batch)
        if series.saw_infinity:
            status = NOT_FINITE
        for i in range(first, stop):
            if job.fits.rank[i] == FR_UNPROVEN and status == OK:
                fr_summarise_precisely(&series, &precise, i, summary)
                status = fit_precisely(&system, &totals, &job.fits, i, summary, scratch)
        fr_apply_fits(&series, &job.fits, first, stop, job.residuals, job.predictions)
        if interrupted():
            status = INTERRUPTED
        first = stop
    close_system(&system)
    return status


def fit_windows(Design design, cnp.ndarray y, weights, decays, starts, Py_ssize_t length,
                double alpha, double min_rows, result):
    """Fill `result` with a fit of rows starts[i] … i for each i. The design is dense.

    `length` is that of the longest window, and if `starts` is None, of every window that there
    are rows for. On reaching row i, the weights of earlier rows are multiplied by decays[i].
    """
    cdef Panel targets = panel_of(y, 0)
    cdef Matrix Y = dense_matrix(&targets, design.n)
    cdef Py_ssize_t n = design.n, m = design.p + 1, size = fr_summary_size(m, False)
    penalty = np.full(design.p, alpha) if alpha else None
    cdef bint fit_intercept = result.fit_intercept
    cdef Rolling job
    memset(&job, 0, sizeof(job))
    job.data, job.penalty = Regression(design.matrix(), &Y, NULL, fit_intercept), doubles(penalty)
    job.series.load, job.series.source = load_tile, &job.data
    job.series.n, job.series.m, job.series.centred = n, m, fit_intercept
    job.series.weights, job.series.decays = doubles(weights), doubles(decays)
    job.series.length = length
    if starts is not None:
        job.series.starts = <ptrdiff_t*> cnp.PyArray_DATA(starts)
    job.fits = fits_of(result, alpha, min_rows)
    job.residuals, job.predictions = doubles(result.residuals), doubles(result.predictions)

    # A task begins by summarising a whole window. The tasks depend on the shape alone.
    job.per_task = fr_width(max(TASK_ELEMENTS // m, min(8 * length, n // 4 + 1)))
    cdef Py_ssize_t run = 1, tasks = (n - 1) // job.per_task + 1
    while length < n and run < length and (run * run < length or 2 * run * size <= RUN_DOUBLES):
        run *= 2
        job.level += 1
    job.checkpoints = 1 + (length // run if length < n else 0)
    job.memory_per_thread = (
        FR_TILE * (fr_width(m) + FR_TILES * fr_line(m, 1)) + (3 * FR_BATCH + 1) * size
        + fr_summary_size(m, True) + window_size(&job, False) + window_size(&job, True)
        + fr_width(totals_size(m + 1))
    )
    cdef int threads = min(tasks, threads_for(<double> n * size))
    require_memory(8.0 * threads * job.memory_per_thread, f"Rolling fits of {m - 1:,} columns",
                   "Use fewer columns.")
    memory = aligned_zeros(threads, job.memory_per_thread)
    job.memory = doubles(memory)
    cdef Status status
    with nogil:
        status = parallel_for(tasks, threads, fit_some, &job)
    check(status)


cdef Py_ssize_t find_starts(const instant* times, Py_ssize_t n, instant span,
                            Py_ssize_t* starts) noexcept nogil:
    cdef Py_ssize_t i, start = 0, longest = 0
    for i in range(n):
        while times[i] - times[start] >= span:
            start += 1
        starts[i] = start
        longest = max(longest, i + 1 - start)
    return longest


def window_starts(cnp.ndarray times, span):
    """For each of the ascending times, the first that is less than span > 0 before it; and the
    most rows in such a window. The times are contiguous int64 or float64."""
    cdef Py_ssize_t n = len(times)
    starts = np.empty(n, np.intp)
    cdef Py_ssize_t* out = <Py_ssize_t*> cnp.PyArray_DATA(starts)
    if times.dtype.kind == "f":
        return starts, find_starts(<double*> doubles(times), n, <double> span, out)
    return starts, find_starts(<cnp.int64_t*> cnp.PyArray_DATA(times), n, <cnp.int64_t> span, out)
