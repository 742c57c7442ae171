"""Number the distinct keys of an array, and sort rows by such numbers, in linear time."""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from fastreg._kernels.threads cimport OK, Status, check, parallel_for, threads_for

cnp.import_array()

cdef extern from * nogil:
    void __builtin_prefetch(const void* address)

cdef enum:
    LOOK_AHEAD = 24  # rows

cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL  # 2⁶⁴ over the golden ratio


cdef inline int32_t* find_slot(int32_t* table, int bits, const uint64_t* known, const uint64_t* key,
                               Py_ssize_t words) noexcept nogil:
    """The slot that holds the key's code, or else the empty one (-1) where it belongs."""
    cdef uint64_t at = 0, differences
    cdef Py_ssize_t k
    for k in range(words):
        at = (at ^ key[k]) * MIXER
        at = (at ^ at >> 32) * MIXER
    at >>= 64 - bits
    while table[at] >= 0:
        differences = 0
        for k in range(words):
            differences |= known[table[at] * words + k] ^ key[k]
        if not differences:
            break
        at = (at + 1) & ((<uint64_t> 1 << bits) - 1)
    return table + at


def number_keys(cnp.ndarray keys):
    """(codes, the distinct rows in order of appearance) for a C-ordered uint64 matrix."""
    cdef Py_ssize_t i, k, count = 0, n = cnp.PyArray_DIM(keys, 0), words = cnp.PyArray_DIM(keys, 1)
    codes, distinct = np.empty(n, np.int32), np.empty((n, words), np.uint64)
    slots = np.empty(8 * n + 1024, np.int32)  # only the part in use is ever touched
    cdef const uint64_t* key = <uint64_t*> cnp.PyArray_DATA(keys)
    cdef uint64_t* known = <uint64_t*> cnp.PyArray_DATA(distinct)
    cdef int32_t* code = <int32_t*> cnp.PyArray_DATA(codes)
    cdef int32_t* table = <int32_t*> cnp.PyArray_DATA(slots)
    cdef int32_t* slot
    cdef int bits = 9
    with nogil:
        memset(table, -1, sizeof(int32_t) << bits)
        for i in range(n):
            if 4 * count > <Py_ssize_t> 1 << bits:
                bits += 1
                memset(table, -1, sizeof(int32_t) << bits)
                for k in range(count):
                    find_slot(table, bits, known, known + k * words, words)[0] = k
            slot = find_slot(table, bits, known, key + i * words, words)
            if slot[0] < 0:
                for k in range(words):
                    known[count * words + k] = key[i * words + k]
                slot[0] = count
                count += 1
            code[i] = slot[0]
    return codes, distinct[:count]


cdef struct CountingSort:
    const int32_t* codes
    Py_ssize_t n, count, parts
    Py_ssize_t* places  # parts x count: first how often each code occurs, then where it goes
    Py_ssize_t* order


cdef Status count_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef CountingSort job = (<CountingSort*> context)[0]
    cdef Py_ssize_t* places = job.places + part * job.count
    cdef Py_ssize_t i
    for i in range(job.n * part // job.parts, job.n * (part + 1) // job.parts):
        places[job.codes[i]] += 1
    return OK


cdef Status place_part(void* context, Py_ssize_t part, int worker) noexcept nogil:
    cdef CountingSort job = (<CountingSort*> context)[0]
    cdef Py_ssize_t* places = job.places + part * job.count
    cdef Py_ssize_t i
    for i in range(job.n * part // job.parts, job.n * (part + 1) // job.parts):
        __builtin_prefetch(job.order + places[job.codes[min(i + LOOK_AHEAD, job.n - 1)]])
        job.order[places[job.codes[i]]] = i
        places[job.codes[i]] += 1
    return OK


def order_rows(cnp.ndarray codes, Py_ssize_t count):
    """A stable order of int32 codes below `count`, and the count + 1 bounds of their runs in it."""
    cdef Py_ssize_t code, part, found, placed = 0, n = len(codes)
    cdef int threads = min(threads_for(5.0 * n), 1 + n // count)
    order, bounds = np.empty(n, np.intp), np.zeros(count + 1, np.intp)
    places = np.zeros(threads * count, np.intp)
    cdef Py_ssize_t* bound = <Py_ssize_t*> cnp.PyArray_DATA(bounds)
    cdef CountingSort job = CountingSort(
        <int32_t*> cnp.PyArray_DATA(codes), n, count, threads,
        <Py_ssize_t*> cnp.PyArray_DATA(places), <Py_ssize_t*> cnp.PyArray_DATA(order),
    )
    cdef Status status
    with nogil:
        status = parallel_for(threads, threads, count_part, &job)
        for code in range(count):
            for part in range(threads):
                found = job.places[part * count + code]
                job.places[part * count + code] = placed
                placed += found
            bound[code + 1] = placed
        if status == OK:
            status = parallel_for(threads, threads, place_part, &job)
    check(status)
    return order, bounds
