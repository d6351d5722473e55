# cython: language_level=3
"""Cython calls back into Python, and makes up frames for its tracebacks."""


def call_each(function, items):
    for item in items:
        function(item)


def swallow(function):
    try:
        function(0)
    except KeyError:
        pass
