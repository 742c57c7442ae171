"""The threaded pass over row blocks, and the products of a block."""
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.blas cimport gemm
from fastreg._kernels.design cimport (
    FLOAT32, has_contiguous_columns, has_contiguous_rows, list_dense_columns, load_rows, rows_of,
    stored_row,
)
from fastreg._kernels.double_double cimport accumulate
from fastreg._kernels.simd cimport (
    FR_PADDING, fr_axpy, fr_combine_rows, fr_dot, fr_dot_rows, fr_matvec, fr_rmatvec,
)
from fastreg._kernels.sizes cimport cache_aligned, ceil_div, round_up
from fastreg._kernels.threads cimport (
    INTERRUPTED, OK, OUT_OF_MEMORY, interrupted, parallel_for, threads_for,
)

cdef enum:
    CACHED_DOUBLES = 65536  # a block of this size stays in the second-level cache
    UNCOPIED_DOUBLES = 16384  # and so do two of this size
    MOST_CHUNKS = 256
    MOST_SAMPLED_ROWS = 64
    BLAS_VECTORS = 4  # from this many vectors on, dgemm beats a product for each


cdef enum Reading:
    COPYING
    BY_ROWS
    BY_COLUMNS


cdef struct Walk:
    # Rows are cut into chunks, each summed on its own. A wave of chunks runs at a time.
    Pass plan
    BlockTask task
    void* job
    Reading reading
    ptrdiff_t* offsets  # of the columns from the first, in bytes, if they are several panels'
    Py_ssize_t block_rows, chunk_rows, ld, first_chunk, worker_size, slot_size
    Py_ssize_t* dense_columns
    double* workers
    double* slots


cdef inline double nanoseconds(const Pass* plan) noexcept nogil:
    return plan.X.n * (plan.cost + 0.7 * (plan.X.n_dense + plan.X.sparse_per_row))


cdef Py_ssize_t block_rows(const Pass* plan) noexcept nogil:
    # Where the sums outgrow the cache anyway, it pays more to visit them seldom.
    cdef Py_ssize_t width = plan.X.n_dense + plan.spare, rows = BLOCK_ROWS
    while rows > 32 and rows * width > max(<Py_ssize_t> CACHED_DOUBLES, 4 * plan.n_sums):
        rows //= 2
    return min(rows, round_up(max(plan.X.n, 1), FR_PADDING))


cdef Py_ssize_t chunk_rows(Pass plan) noexcept nogil:
    # A power of two of chunks, each long enough to dwarf the cost of merging its sums. The first
    # few may be shorter, since they give the threads something to do.
    cdef Py_ssize_t chunks = 1, rows = block_rows(&plan)
    cdef double merges = nanoseconds(&plan) / (1 + plan.n_sums)
    cdef double worthwhile = min(nanoseconds(&plan) / 30e3, max(merges / 20, min(merges / 6, 4)))
    while 2 * chunks <= min(worthwhile, MOST_CHUNKS) and chunks * rows < plan.X.n:
        chunks *= 2
    return round_up(max(plan.X.n + chunks - 1, chunks) // chunks, FR_PADDING)


cdef void clear_sums(const Pass* plan, double* sums) noexcept nogil:
    cdef Py_ssize_t k
    if plan.merge == MAXIMUM:
        for k in range(plan.n_sums):
            sums[k] = -INFINITY
    elif plan.n_sums:
        memset(sums, 0, plan.n_sums * sizeof(double))


cdef void merge_sums(const Pass* plan, const double* part, double* sums) noexcept nogil:
    cdef Py_ssize_t k, half = plan.n_sums // 2
    if plan.merge == ADD:
        fr_axpy(plan.n_sums, 1, part, sums)
    elif plan.merge == ADD_PAIRS:
        for k in range(half):
            accumulate(sums + k, sums + half + k, part[k], part[half + k])
    else:
        for k in range(plan.n_sums):
            sums[k] = max(sums[k], part[k])


cdef inline Py_ssize_t copied_columns(const Walk* walk) noexcept nogil:
    return walk.plan.X.n_dense if walk.reading == COPYING else 0


cdef inline void read_block(const Walk* walk, Block* block) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef const double* shift = walk.plan.shift
    if walk.reading == COPYING:
        load_rows(X, block.start, block.count, shift, block.columns, block.ld)
    elif walk.reading == BY_ROWS:
        block.uncopied = rows_of(X.panels, X.rows + block.start if X.rows else NULL, block.start,
                                 block.count, shift)
    else:
        block.uncopied = fr_rows(X.panels.data + block.start * X.panels.row_stride,
                                 1 if walk.offsets else X.panels.column_stride, walk.offsets,
                                 X.panels.kind == FLOAT32, True, X.p, block.count, shift)


cdef Status sum_chunk(void* job, Py_ssize_t slot, int worker) noexcept nogil:
    cdef Walk* walk = <Walk*> job
    cdef const Matrix* X = walk.plan.X
    cdef Py_ssize_t width = X.n_dense + walk.plan.spare
    cdef Py_ssize_t start = (walk.first_chunk + slot) * walk.chunk_rows
    cdef Py_ssize_t stop = min(start + walk.chunk_rows, X.n)
    cdef double* sums = walk.slots + slot * walk.slot_size
    cdef double* columns = walk.workers + worker * walk.worker_size
    cdef Block block
    block.X, block.start, block.ld, block.dense_columns = X, start, walk.ld, walk.dense_columns
    block.columns, block.spare = columns, columns + copied_columns(walk) * walk.ld
    block.row = block.spare + walk.plan.spare * walk.ld
    block.scratch, block.uncopied.start = block.row + width + FR_PADDING, NULL
    cdef Status status = OK
    clear_sums(&walk.plan, sums)
    while block.start < stop and status == OK:
        block.count = min(walk.block_rows, stop - block.start)
        block.rows = round_up(block.count, FR_PADDING)
        read_block(walk, &block)
        status = walk.task(walk.job, &block, sums)
        block.start += block.count
        if block.start < X.n and interrupted():
            return INTERRUPTED
    return status


cdef Reading reading_for(const Matrix* X) noexcept nogil:
    cdef Py_ssize_t k
    if X.indptr or X.p == 0:
        return COPYING
    if X.n_panels == 1 and has_contiguous_rows(X.panels):
        return BY_ROWS
    for k in range(X.n_panels):
        if X.rows or X.panels[k].kind != X.panels.kind or not has_contiguous_columns(X.panels + k):
            return COPYING
    return BY_COLUMNS


cdef void list_offsets(const Matrix* X, ptrdiff_t* out) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef size_t first = <size_t> X.panels.data
    for k in range(X.n_panels):
        for j in range(X.panels[k].width):
            out[X.panels[k].first + j] = (<ptrdiff_t> (<size_t> X.panels[k].data - first)
                                          + j * X.panels[k].column_stride)


cdef Status run_pass(Pass plan, BlockTask task, void* job, double* sums) noexcept nogil:
    return walk_rows(plan, COPYING, task, job, sums)


cdef Status run_product_pass(Pass plan, Py_ssize_t k, BlockTask task, void* job,
                             double* sums) noexcept nogil:
    return walk_rows(plan, reading_for(plan.X) if k < BLAS_VECTORS else COPYING, task, job, sums)


cdef Status walk_rows(Pass plan, Reading reading, BlockTask task, void* job,
                      double* sums) noexcept nogil:
    cdef const Matrix* X = plan.X
    cdef Walk walk
    walk.plan, walk.task, walk.job, walk.reading, walk.offsets = plan, task, job, reading, NULL
    walk.block_rows, walk.chunk_rows = block_rows(&plan), chunk_rows(plan)
    if reading == BY_ROWS:
        walk.block_rows = min(walk.block_rows, round_up(UNCOPIED_DOUBLES // X.p + 1, FR_PADDING))
    elif reading == BY_COLUMNS:  # long runs matter more than the cache
        walk.chunk_rows = max(walk.chunk_rows, min(round_up(X.n // 2 + 1, FR_PADDING), 256))
        walk.block_rows = min(walk.chunk_rows, <Py_ssize_t> BLOCK_ROWS)
    walk.ld = walk.block_rows | FR_PADDING  # an odd count of cache lines spreads over all sets
    walk.worker_size = round_up((copied_columns(&walk) + plan.spare) * walk.ld + X.n_dense
                                + plan.spare + FR_PADDING + plan.scratch, 16)
    walk.slot_size = round_up(plan.n_sums, 16)
    walk.first_chunk = 0

    # The threads' memory stays within a sixteenth of X, or 8 MB, unless two need more.
    cdef Py_ssize_t chunks = 1, wave = 0, slot
    cdef int threads = 1
    cdef double budget
    if walk.chunk_rows < X.n:
        chunks = ceil_div(X.n, walk.chunk_rows)
        budget = max(1e6, X.n * (X.n_dense + X.sparse_per_row) / 16)
        threads = <int> min(threads_for(nanoseconds(&plan)), chunks,
                            max(2.0, budget / (walk.worker_size + walk.slot_size + 1)))
        wave = min(chunks, threads * <Py_ssize_t> max(1, budget / 8 / threads / (plan.n_sums + 1)))

    cdef Py_ssize_t doubles = threads * walk.worker_size + wave * walk.slot_size
    cdef void* memory = malloc(doubles * sizeof(double) + 2 * X.n_dense * sizeof(Py_ssize_t) + 64)
    if memory == NULL:
        return OUT_OF_MEMORY
    walk.workers = cache_aligned(memory)
    walk.slots = walk.workers + threads * walk.worker_size if wave else sums
    walk.dense_columns = <Py_ssize_t*> (walk.workers + doubles)
    list_dense_columns(X, walk.dense_columns)
    if reading == BY_COLUMNS and X.n_panels > 1:
        walk.offsets = <ptrdiff_t*> (walk.dense_columns + X.n_dense)
        list_offsets(X, walk.offsets)

    cdef Status status = OK
    if chunks == 1:
        status = sum_chunk(&walk, 0, 0)
    else:
        clear_sums(&plan, sums)
    while wave and status == OK:
        status = parallel_for(wave, threads, sum_chunk, &walk)
        for slot in range(wave if status == OK else 0):
            merge_sums(&plan, walk.slots + slot * walk.slot_size, sums)
        walk.first_chunk += wave
        wave = min(wave, chunks - walk.first_chunk)
    free(memory)
    return status


cdef Status estimate_means(const Matrix* X, const double* weights, double* shift) noexcept nogil:
    cdef Py_ssize_t rows[MOST_SAMPLED_ROWS]
    cdef double share[MOST_SAMPLED_ROWS]
    cdef Py_ssize_t i, c, k, stop, count = 0
    cdef Py_ssize_t strata = min(X.n, FR_PADDING * (1 + X.n // 128), MOST_SAMPLED_ROWS)
    cdef Py_ssize_t length = X.n // max(strata, 1)
    cdef double total = 0
    memset(share, 0, sizeof(share))
    for k in range(strata):  # the first row of each that has any weight
        i, stop = k * length, X.n if k == strata - 1 else (k + 1) * length
        while weights and i < stop and weights[i] == 0:
            i += 1
        if i < stop:
            rows[count], share[count] = stored_row(X, i), weights[i] if weights else 1
            total += share[count]
            count += 1
    for k in range(count):
        share[k] /= total

    memset(shift, 0, X.p * sizeof(double))
    cdef double* sample = <double*> malloc((X.n_dense + 1) * (FR_PADDING + 2) * sizeof(double))
    if sample == NULL:
        return OUT_OF_MEMORY
    cdef double* excess = sample + X.n_dense * FR_PADDING
    cdef Py_ssize_t* columns = <Py_ssize_t*> (excess + X.n_dense)
    cdef Matrix sampled = X[0]
    sampled.rows = rows
    list_dense_columns(X, columns)
    # The mean is the first value plus the mean excess over it, which is exact for a constant.
    for k in range(round_up(count, FR_PADDING) // FR_PADDING):
        i = k * FR_PADDING
        load_rows(&sampled, i, min(count - i, FR_PADDING), NULL, sample, FR_PADDING)
        for c in range(X.n_dense):
            if k == 0:
                shift[columns[c]], excess[c] = sample[c * FR_PADDING], 0
            excess[c] += mean_excess(sample + c * FR_PADDING, shift[columns[c]], share + i)
    for c in range(X.n_dense if count else 0):
        shift[columns[c]] += excess[c]
    free(sample)
    return OK


cdef inline double mean_excess(const double* x, double first, const double* share) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(FR_PADDING):
        total += share[i] * (x[i] - first)
    return total


cdef void block_vector(const Block* block, const double* vector, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if vector:
        memcpy(out, vector + block.start, block.count * sizeof(double))
    else:
        for i in range(block.count):
            out[i] = 1
    for i in range(block.count, block.rows):
        out[i] = 0


cdef const double* dense_part(Block* block, const double* v) noexcept nogil:
    cdef Py_ssize_t c
    if block.X.indptr == NULL:
        return v
    for c in range(block.X.n_dense):
        block.row[c] = v[block.dense_columns[c]]
    return block.row


cdef void uncopied_product(const fr_rows* x, bint by_dots, const double* v, double start,
                           double* out) noexcept nogil:
    cdef Py_ssize_t i
    if by_dots:
        fr_dot_rows(x, v, start, out)
        return
    for i in range(round_up(x.m, FR_PADDING)):
        out[i] = start
    fr_combine_rows(x, v, out)


cdef void block_matvec(Block* block, const double* v, double start, double* out) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, at, row
    cdef double total
    if block.uncopied.start:
        uncopied_product(&block.uncopied, not block.uncopied.transposed, v, start, out)
        for i in range(block.count, block.rows):
            out[i] = start
        return
    fr_matvec(block.columns, block.ld, block.rows, X.n_dense, dense_part(block, v), start, out)
    for i in range(block.count if X.indptr else 0):
        row, total = stored_row(X, block.start + i), 0
        for at in range(X.indptr[row], X.indptr[row + 1]):
            total += X.values[at] * v[X.indices[at]]
        out[i] += total


cdef void block_rmatvec(Block* block, const double* r, double* out) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t i, at, row
    cdef double factor
    if block.uncopied.start:
        uncopied_product(&block.uncopied, block.uncopied.transposed, r, 0, block.row)
        fr_axpy(X.p, 1, block.row, out)
        return
    if X.indptr == NULL:
        fr_rmatvec(block.columns, block.ld, block.rows, X.n_dense, r, out)
        return
    for i in range(X.n_dense):
        out[block.dense_columns[i]] += fr_dot(block.rows, block.columns + i * block.ld, r)
    for i in range(block.count):
        row, factor = stored_row(X, block.start + i), r[i]
        for at in range(X.indptr[row], X.indptr[row + 1]):
            out[X.indices[at]] += X.values[at] * factor


cdef void block_matmul(Block* block, Py_ssize_t k, const double* V, double* out) noexcept nogil:
    cdef Py_ssize_t t, p = block.X.p
    if block.X.indptr == NULL and k >= BLAS_VECTORS:
        gemm(False, False, block.rows, k, p, 1, block.columns, block.ld, V, p, 0, out, block.ld)
    else:
        for t in range(k):
            block_matvec(block, V + t * p, 0, out + t * block.ld)


cdef void block_rmatmul(Block* block, Py_ssize_t k, const double* R, double* out) noexcept nogil:
    cdef Py_ssize_t t, p = block.X.p
    if block.X.indptr == NULL and k >= BLAS_VECTORS:
        gemm(True, False, p, k, block.rows, 1, block.columns, block.ld, R, block.ld, 1, out, p)
    else:
        for t in range(k):
            block_rmatvec(block, R + t * block.ld, out + t * p)
