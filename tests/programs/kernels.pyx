# cython: language_level=3
"""Each kind of Cython function. A line that ends in `# hot: NAME` is where NAME spends its time.

def not_a_function():
"""

cdef extern from *:
    """
    #define DELAY() __asm__ volatile(".rept 400; imul %%rax, %%rax; .endr" ::: "rax")
    """
    void DELAY() nogil


def calc_sum(long count):
    cdef long i
    for i in range(count):
        DELAY()  # hot: calc_sum
    return count


cdef inline long inlined(long count):
    cdef long i
    for i in range(count):
        DELAY()  # hot: inlined
    return count


def call_inlined(long count):
    return inlined(count)  # calls: inlined


cpdef long both_ways(long count) except -1:
    cdef long i
    if count < 0:
        raise ValueError
    for i in range(count):
        DELAY()  # hot: both_ways
    return count


cdef class Grid:
    def step(self, long count):
        cdef long i
        for i in range(count):
            DELAY()  # hot: Grid.step
        return count


def walk(long count):
    cdef long i
    for i in range(count):
        DELAY()  # hot: walk
    yield count
