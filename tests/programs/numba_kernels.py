"""Each kind of function that Numba compiles. None calls a library."""

import numba


@numba.njit(inline="always")
def churn(value):
    for _ in range(100):
        value = value * 0.999 + 1.0
    return value


@numba.njit
def conv_2d(count):
    value = 0.0
    for _ in range(count):
        value = churn(value)
    return value


def make_closure():
    @numba.njit
    def closure(count):
        value = 1.0
        for _ in range(count):
            value = churn(value)
        return value

    return closure


@numba.njit(parallel=True)
def in_parallel(count):
    total = 0.0
    for i in numba.prange(count):
        total += churn(float(i))
    return total


@numba.vectorize(["float64(float64)"])
def größe(value):
    return churn(value)
