"""Loss, gradient and curvature of a generalised linear model, fused into one pass."""
from libc.math cimport isnan
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastreg._kernels.design cimport stored_row
from fastreg._kernels.glm.family cimport fr_family_terms, fr_is_convex, fr_softmax
from fastreg._kernels.gram cimport assemble_gram, block_gram, gram_cost, gram_size
from fastreg._kernels.passes cimport (
    ADD, Block, BlockTask, Pass, block_matmul, block_matvec, block_rmatmul, block_rmatvec,
    block_vector, entries_per_row, run_pass, run_product_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_axpy, fr_dot, fr_scale_rows, fr_sqrt
from fastreg._kernels.threads cimport OK, OUT_OF_MEMORY

cdef enum:
    # The spare columns of a block. From PREDICTORS on there are two sets of k, and then room for
    # a copy of the block.
    ONES
    RESPONSE
    WEIGHTS
    CURVATURES
    PREDICTORS


cdef struct Job:
    const Glm* model
    const double* x
    const double* step
    Curvature curvature
    double* by_row
    bint interleaved


cdef inline Py_ssize_t count_grams(const Glm* model) noexcept nogil:
    return max(model.k * (model.k - 1) // 2, 1)


cdef Py_ssize_t count_sums(const Glm* model, Curvature curvature) noexcept nogil:
    cdef Py_ssize_t count = 2 + count_parameters(model)
    if curvature == DIAGONAL:
        return count + model.k * (1 + 2 * model.X.p)
    return count + (count_grams(model) * gram_size(model.X, 1) if curvature else 0)


cdef double row_cost(const Glm* model, Curvature curvature) noexcept nogil:
    cdef double entries = entries_per_row(model.X), cost = 3 + model.k * (1.5 + 0.2 * entries)
    if curvature == DIAGONAL:
        return 2 * cost
    if curvature:
        cost += count_grams(model) * (2 + 0.2 * model.X.n_dense + gram_cost(model.X, 1))
    return cost


cdef inline const double* padded(Block* block, const double* vector, int column) noexcept nogil:
    if vector and block.count == block.rows:
        return vector + block.start
    block_vector(block, vector, spare_column(block, column))
    return spare_column(block, column)


cdef inline void add_multiple(Py_ssize_t k, double factor, const double* x,
                              double* y) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(k):  # too short to repay a call of fr_axpy
        y[c] += factor * x[c]


cdef void interleaved_matmul(Block* block, Py_ssize_t k, const double* V,
                             double* out) noexcept nogil:
    """block_matmul for a p x k row-major V, so that a sparse entry touches one place, not k."""
    cdef const Matrix* X = block.X
    cdef Py_ssize_t c, i, row, at
    memset(out, 0, k * block.ld * sizeof(double))
    for i in range(block.count):
        row = stored_row(X, block.start + i)
        memset(block.row, 0, k * sizeof(double))
        for at in range(X.indptr[row], X.indptr[row + 1]):
            add_multiple(k, X.values[at], V + X.indices[at] * k, block.row)
        for c in range(k):
            out[c * block.ld + i] = block.row[c]
    for i in range(X.n_dense):
        for c in range(k):
            fr_axpy(block.rows, V[block.dense_columns[i] * k + c], block.columns + i * block.ld,
                    out + c * block.ld)


cdef void interleaved_rmatmul(Block* block, Py_ssize_t k, const double* R,
                              double* out) noexcept nogil:
    cdef const Matrix* X = block.X
    cdef Py_ssize_t c, i, row, at
    for i in range(block.count):
        row = stored_row(X, block.start + i)
        for c in range(k):
            block.row[c] = R[c * block.ld + i]
        for at in range(X.indptr[row], X.indptr[row + 1]):
            add_multiple(k, X.values[at], block.row, out + X.indices[at] * k)
    for i in range(X.n_dense):
        for c in range(k):
            out[block.dense_columns[i] * k + c] += fr_dot(block.rows, block.columns + i * block.ld,
                                                          R + c * block.ld)


cdef void predict(const Job* job, Block* block, const double* x, const double* offset,
                  double* eta) noexcept nogil:
    cdef const Glm* model = job.model
    cdef Py_ssize_t c
    if model.k == 1:
        block_matvec(block, x + 1, x[0], eta)
        if offset:
            fr_axpy(block.count, 1, offset + block.start, eta)
        return
    if job.interleaved:
        interleaved_matmul(block, model.k, x + model.k, eta)
    else:
        block_matmul(block, model.k, x + model.k, eta)
    for c in range(model.k):
        fr_axpy(block.rows, x[c], spare_column(block, ONES), eta + c * block.ld)


cdef void add_transposed(Block* block, Py_ssize_t k, const double* r, bint interleaved,
                         double* out) noexcept nogil:
    """out += [1 block]ᵀ·r, laid out like the parameters."""
    cdef Py_ssize_t c
    for c in range(k):
        out[c] += fr_dot(block.rows, spare_column(block, ONES), r + c * block.ld)
    if interleaved:
        interleaved_rmatmul(block, k, r, out + k)
    else:
        block_rmatmul(block, k, r, out + k)


cdef void keep_rows(const Job* job, Block* block, const double* values) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(job.model.k if job.by_row else 0):
        memcpy(job.by_row + c * block.X.n + block.start, values + c * block.ld,
               block.count * sizeof(double))


cdef inline double weighted_total(Py_ssize_t n, const double* x, const double* h) noexcept nogil:
    """h·x, where a zero in h annuls even an overflow."""
    cdef double total = fr_dot(n, x, h)
    cdef Py_ssize_t i
    if isnan(total):
        total = 0
        for i in range(n):
            total += h[i] * x[i] if h[i] else 0
    return total


cdef void add_diagonal(Block* block, Py_ssize_t k, const double* h, double* sums) noexcept nogil:
    """Leaves the dense columns squared."""
    cdef const Matrix* X = block.X
    cdef Py_ssize_t c, i, at, row
    cdef double* squares = sums + k * (1 + X.p)
    cdef double* column
    cdef double value
    add_transposed(block, k, h, False, sums)
    for i in range(X.n_dense):
        column = block.columns + i * block.ld
        fr_scale_rows(column, block.ld, block.rows, 1, column)
        for c in range(k):
            at = c * X.p + block.dense_columns[i]
            squares[at] += weighted_total(block.rows, column, h + c * block.ld)
    for c in range(k if X.indptr else 0):
        for i in range(block.count):
            row = stored_row(X, block.start + i)
            for at in range(X.indptr[row], X.indptr[row + 1]):
                value = X.values[at]  # weighted first, lest its square overflow
                squares[c * X.p + X.indices[at]] += h[c * block.ld + i] * value * value


cdef Status add_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef const Glm* model = job.model
    cdef double* eta = spare_column(block, PREDICTORS)
    cdef double* gradient = eta + block.ld
    cdef double* h = spare_column(block, CURVATURES)
    predict(job, block, job.x, model.offset, eta)
    fr_family_terms(&model.family, job.curvature == INFORMATION or not fr_is_convex(&model.family),
                    block.rows, padded(block, model.y, RESPONSE),
                    padded(block, model.weights, WEIGHTS), eta, gradient, h, sums)
    block_rmatvec(block, gradient, sums + 3)
    keep_rows(job, block, eta if job.curvature == INFORMATION else h)
    if job.curvature == NO_CURVATURE:
        return OK
    sums += 3 + block.X.p
    block_vector(block, NULL, spare_column(block, ONES))
    if job.curvature == DIAGONAL:
        add_diagonal(block, 1, h, sums)
        return OK
    fr_sqrt(block.rows, h, h)
    return block_gram(block, 1, h, sums)


cdef Status add_pair_grams(Block* block, Py_ssize_t k, const double* weights, double* roots,
                           double* sums) noexcept nogil:
    """For each pair of classes, the Gram matrix with weights w·p·p′. Overwrites the p with roots.

    The Hessian's blocks are sums of these, in which nothing cancels.
    """
    cdef Py_ssize_t a, b, i, ld = block.ld
    cdef double* root_weights = spare_column(block, WEIGHTS)
    cdef double* both = spare_column(block, CURVATURES)
    cdef Block copy = block[0]
    cdef Status status = OK
    copy.columns = spare_column(block, PREDICTORS + 2 * k)
    copy.spare = copy.columns + block.X.n_dense * ld
    fr_sqrt(block.rows, weights, root_weights)
    for a in range(k):
        fr_sqrt(block.rows, roots + a * ld, roots + a * ld)
        for b in range(a):
            for i in range(block.rows):
                both[i] = root_weights[i] * roots[a * ld + i] * roots[b * ld + i]
            memcpy(copy.columns, block.columns, (block.X.n_dense + 1) * ld * sizeof(double))
            status = block_gram(&copy, 1, both, sums)
            if status != OK:
                return status
            sums += gram_size(block.X, 1)
    return OK


cdef Status add_class_block(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef const Glm* model = job.model
    cdef Py_ssize_t c, i, k = model.k, ld = block.ld
    cdef double* p = spare_column(block, PREDICTORS)
    cdef double* gradient = p + k * ld
    cdef const double* weights = padded(block, model.weights, WEIGHTS)
    block_vector(block, NULL, spare_column(block, ONES))
    predict(job, block, job.x, NULL, p)
    if job.curvature == INFORMATION:
        keep_rows(job, block, p)
    cdef double loss = fr_softmax(k, ld, block.rows, p, padded(block, model.y, RESPONSE), weights,
                                  gradient)
    sums[0] += loss
    sums[1] += loss  # of the size of Σ h·(η² + 1)
    add_transposed(block, k, gradient, job.interleaved, sums + 2)
    sums += 2 + count_parameters(model)
    if job.curvature != INFORMATION:
        keep_rows(job, block, p)
    if job.curvature == DIAGONAL:
        for c in range(k):
            for i in range(block.rows):
                p[c * ld + i] *= weights[i] * (1 - p[c * ld + i])
        add_diagonal(block, k, p, sums)
    return add_pair_grams(block, k, weights, p, sums) if job.curvature >= HESSIAN else OK


cdef inline Pass plan_for(const Glm* model, Py_ssize_t n_sums, Curvature curvature) noexcept nogil:
    cdef Py_ssize_t spare = PREDICTORS + 2 * model.k
    if model.k > 1 and curvature >= HESSIAN:
        spare += model.X.n_dense + 1
    return Pass(model.X, model.shift, spare, 0, n_sums, ADD, row_cost(model, curvature))


cdef void transpose(Py_ssize_t rows, Py_ssize_t columns, const double* a,
                    double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(columns):
        for i in range(rows):
            out[j * rows + i] = a[i * columns + j]


cdef Status run_job(Pass plan, BlockTask task, Job* job, double* sums,
                    double* products) noexcept nogil:
    """`products` is the part of the sums that is laid out like the parameters."""
    cdef Py_ssize_t k = job.model.k, p = plan.X.p
    job.interleaved = k > 1 and plan.X.indptr != NULL
    if not job.interleaved and job.curvature == NO_CURVATURE:
        return run_product_pass(plan, k, task, job, sums)
    if not job.interleaved:
        return run_pass(plan, task, job, sums)
    cdef double* x = <double*> malloc(k * (1 + p) * sizeof(double))
    if x == NULL:
        return OUT_OF_MEMORY
    memcpy(x, job.x, k * sizeof(double))
    transpose(k, p, job.x + k, x + k)
    job.x = x
    cdef Status status = run_pass(plan, task, job, sums)
    transpose(p, k, products + k, x)
    memcpy(products + k, x, k * p * sizeof(double))
    free(x)
    return status


cdef Status glm_sums(const Glm* model, const double* x, Curvature curvature, double* by_row,
                     double* sums) noexcept nogil:
    cdef Job job = Job(model, x, NULL, curvature, by_row, False)
    cdef Pass plan = plan_for(model, count_sums(model, curvature), curvature)
    return run_job(plan, add_block if model.k == 1 else add_class_block, &job, sums, sums + 2)


cdef inline void add_entry(const Glm* model, double* H, Py_ssize_t a, Py_ssize_t i, Py_ssize_t b,
                           Py_ssize_t j, double value) noexcept nogil:
    """Add at column i of [1 X] for class a and column j for class b."""
    cdef Py_ssize_t row = place(model, a, i - 1), column = place(model, b, j - 1)
    H[max(row, column) * count_parameters(model) + min(row, column)] += value


cdef Status assemble_hessian(const Glm* model, const double* sums, double* H) noexcept nogil:
    cdef Py_ssize_t a, b, i, j, width = 1 + model.X.p, size = count_parameters(model)
    if model.k == 1:
        return assemble_gram(model.X, 1, 1, sums, H)
    cdef double* gram = <double*> malloc(width * width * sizeof(double))
    cdef double value
    memset(H, 0, size * size * sizeof(double))
    for a in range(model.k):
        for b in range(a):
            if gram == NULL or assemble_gram(model.X, 1, 1, sums, gram) != OK:
                free(gram)
                return OUT_OF_MEMORY
            sums += gram_size(model.X, 1)
            for j in range(width):
                for i in range(j + 1):
                    value = gram[j * width + i]
                    add_entry(model, H, a, i, a, j, value)
                    add_entry(model, H, b, i, b, j, value)
                    add_entry(model, H, a, i, b, j, -value)
                    if i != j:
                        add_entry(model, H, b, i, a, j, -value)
    free(gram)
    return OK


cdef Status add_product(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef Py_ssize_t c, i, k = job.model.k, ld = block.ld, n = block.X.n
    cdef double* change = spare_column(block, PREDICTORS)
    cdef double* mean = spare_column(block, CURVATURES)
    cdef const double* kept = job.by_row + block.start
    cdef const double* weights
    block_vector(block, NULL, spare_column(block, ONES))
    predict(job, block, job.x, NULL, change)
    if k == 1:
        for i in range(block.count):
            change[i] = (change[i] if kept[i] else 0) * kept[i]
    else:  # w·(diag p - p·pᵀ)·change
        weights = padded(block, job.model.weights, WEIGHTS)
        memset(mean, 0, block.count * sizeof(double))
        for c in range(k):
            for i in range(block.count):
                mean[i] += kept[c * n + i] * change[c * ld + i]
        for c in range(k):
            for i in range(block.count):
                change[c * ld + i] = weights[i] * kept[c * n + i] * (change[c * ld + i] - mean[i])
    add_transposed(block, k, change, job.interleaved, sums)
    return OK


cdef Status hessian_product(const Glm* model, const double* by_row, const double* v,
                            double* out) noexcept nogil:
    cdef Job job = Job(model, v, NULL, NO_CURVATURE, <double*> by_row, False)
    cdef Pass plan = plan_for(model, count_parameters(model), NO_CURVATURE)
    return run_job(plan, add_product, &job, out, out)


cdef Status add_moves(void* pointer, Block* block, double* count) noexcept nogil:
    cdef Job* job = <Job*> pointer
    cdef const Glm* model = job.model
    cdef Py_ssize_t c, i, at, moves = 0
    cdef double* eta = spare_column(block, PREDICTORS)
    cdef double* change = eta + model.k * block.ld
    cdef const double* weights = padded(block, model.weights, WEIGHTS)
    block_vector(block, NULL, spare_column(block, ONES))
    predict(job, block, job.x, model.offset, eta)
    predict(job, block, job.step, NULL, change)
    for c in range(model.k):
        for i in range(block.count):
            at = c * block.ld + i
            moves += (weights[i] > 0) & has_moved(&model.family, eta[at], change[at])
    count[0] += moves
    return OK


cdef Status count_moves(const Glm* model, const double* x, const double* step,
                        double* count) noexcept nogil:
    cdef Job job = Job(model, x, step, NO_CURVATURE, NULL, False)
    return run_product_pass(plan_for(model, 1, NO_CURVATURE), model.k, add_moves, &job, count)
