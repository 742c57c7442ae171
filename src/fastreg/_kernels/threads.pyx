"""The thread rules: how many to use, fork safety, Ctrl-C, and peace with BLAS's own pool."""
import os
import threading
from contextlib import nullcontext

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid

from fastreg._kernels.host cimport thread_limit

cdef extern from * nogil:
    """
    #include <time.h>
    #ifdef _OPENMP
    #include <omp.h>
    #define FR_OPENMP 1
    #else
    #define FR_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_in_parallel() 0
    #endif
    static _Thread_local volatile int *fr_team_status;
    static double fr_seconds(void) {
        struct timespec now;
        timespec_get(&now, TIME_UTC);
        return now.tv_sec + 1e-9 * now.tv_nsec;
    }
    """
    bint FR_OPENMP
    unsigned long PyThread_get_thread_ident()
    int omp_get_max_threads()
    bint omp_in_parallel()
    int* fr_team_status  # the first failure in the parallel loop that this thread is working for
    double fr_seconds()

cdef double NANOSECONDS_PER_THREAD = 40e3  # less work does not pay for waking a thread
cdef double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.1

cdef bint forked = False
cdef unsigned long main_thread = threading.main_thread().ident
cdef double last_signal_check = 0
cdef bint signalled = False
cdef object signal_error = None


class NotFiniteError(ValueError):
    """A kernel met NaN or infinity. The solver layer finds it and words the message."""


cdef int threads_for(double nanoseconds) noexcept nogil:
    if nanoseconds < 2 * NANOSECONDS_PER_THREAD or forked or omp_in_parallel():
        return 1
    cdef int most = min(omp_get_max_threads(), thread_limit() or omp_get_max_threads())
    return <int> min(<double> most, nanoseconds / NANOSECONDS_PER_THREAD)


cdef void run_for_team(Task task, void* job, Py_ssize_t index, int worker,
                       int* team_status) noexcept nogil:
    global fr_team_status
    fr_team_status = team_status
    cdef Status status = INTERRUPTED if interrupted() else task(job, index, worker)
    if status != OK and fr_team_status[0] == OK:
        fr_team_status[0] = status
    fr_team_status = NULL


cdef Status parallel_for(Py_ssize_t count, int threads, Task task, void* job) noexcept nogil:
    cdef Py_ssize_t index
    cdef int status = OK
    cdef int* team_status = &status
    if threads > 1 and count > 1:
        for index in prange(count, num_threads=min(threads, count), schedule="dynamic"):
            run_for_team(task, job, index, threadid(), team_status)
        return <Status> status
    for index in range(count):
        status = INTERRUPTED if index and interrupted() else task(job, index, 0)
        if status != OK:
            break
    return <Status> status


cdef void run_signal_handlers() noexcept with gil:
    global signalled, signal_error
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        signalled, signal_error = True, error


cdef bint interrupted() noexcept nogil:
    global last_signal_check
    if fr_team_status != NULL and fr_team_status[0] != OK:
        return True
    if PyThread_get_thread_ident() != main_thread or thread_limit():
        return False  # Python runs signal handlers only on the main thread
    cdef double now = fr_seconds()
    if not signalled and not 0 <= now - last_signal_check < SECONDS_BETWEEN_SIGNAL_CHECKS:
        last_signal_check = now
        run_signal_handlers()
    return signalled


cdef int check(Status status) except -1:
    global signalled, signal_error
    if signalled and PyThread_get_thread_ident() == main_thread:
        error, signalled, signal_error = signal_error, False, None
        raise error
    if status == OK:
        return 0
    if status == NOT_FINITE:
        raise NotFiniteError("The data hold NaN or infinity.")
    if status == NOT_POSITIVE_DEFINITE:
        from numpy.linalg import LinAlgError
        raise LinAlgError("The matrix is not positive definite.")
    raise MemoryError("There is not enough memory for this fit. Use fewer columns.")


def _blas_pools():
    """(get, set) for the size of each BLAS's own pool. One that threads through OpenMP has none."""
    import scipy.linalg  # no-cython-lint: its BLAS must be loaded to be found
    from threadpoolctl import ThreadpoolController

    # From threadpoolctl 3.8 on, the public setter ignores all threads but the first to use it,
    # whereas our hold may begin on one thread and end on another.
    return [
        (blas.get_num_threads, getattr(blas, "_real_set_num_threads", blas.set_num_threads))
        for blas in ThreadpoolController().select(user_api="blas").lib_controllers
        if getattr(blas, "threading_layer", None) == "pthreads"
    ]


class _SerialBlas:
    """Holds BLAS to one thread for as long as any fit in the process is inside."""

    def __init__(self):
        self.lock = threading.Lock()
        self.holders = 0
        self.pools = None
        self.sizes = []

    def __enter__(self):
        with self.lock:
            if self.pools is None:
                self.pools = _blas_pools()
            if self.holders == 0:
                self.sizes = [(resize, size()) for size, resize in self.pools]
                for resize, _ in self.sizes:
                    resize(1)
            self.holders += 1

    def __exit__(self, *error):
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                for resize, size in self.sizes:
                    resize(size)


cdef object serial = _SerialBlas()
cdef object unchanged = nullcontext()


def serial_blas(bint needed=True):
    """A context in which BLAS uses one thread, for kernels that call it on large operands.

    They spread BLAS calls over fastreg's threads in fixed tiles, so that the two pools never
    compete and no sum depends on the thread count. Entering costs some 5 µs: small fits, which
    BLAS would not thread anyway, pass `needed=False`.
    """
    return serial if needed else unchanged


def max_threads():
    """The number of threads that a large fit would use now."""
    return threads_for(1e18)


def has_openmp():
    return FR_OPENMP


def _after_fork():
    # The OpenMP runtime would wait for ever for threads that the child does not have.
    global forked, main_thread, serial
    forked, main_thread, serial = True, PyThread_get_thread_ident(), _SerialBlas()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_after_fork)
