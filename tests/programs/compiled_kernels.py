"""Spends 0.1 s in each function that Cython or Numba compiled, as the argument says."""

import sys
import time


def repeat(function):
    function(1)
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        function(10_000)


def cython():
    sys.path.append(".")
    from package import kernels

    for function in (kernels.calc_sum, kernels.call_inlined, kernels.both_ways):
        repeat(function)
    repeat(kernels.Grid().step)
    repeat(lambda count: list(kernels.walk(count)))


def numba():
    import numba_kernels as kernels
    import numpy

    numbers = numpy.arange(1000.0)
    repeat(kernels.conv_2d)
    repeat(kernels.make_closure())
    repeat(kernels.in_parallel)
    repeat(lambda _: kernels.größe(numbers))


globals()[sys.argv[1]]()
