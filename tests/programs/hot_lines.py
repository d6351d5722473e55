"""Code whose lines are hard to tell."""

import sys
import time


def heavy(x):
    y = x + 1.0
    y = (((((((y * 1.5 + 2.0) * y + 3.0) * y + 4.0) * y + 5.0) * y + 6.0) * y + 7.0) * y + 8.0) * y
    return y + x  # line: after_arithmetic


def light(x):
    return x


def arithmetic(seconds):
    """CPython's JIT makes one trace of the inner loop and both of its calls."""
    print("ready", flush=True)
    end = time.thread_time() + float(seconds)
    x = 0.5
    while time.thread_time() < end:
        for _ in range(20000):
            light(x)
            heavy(x)


def long_module(lines):
    """It spins in the second line after that many."""
    body = "".join(f"v{i % 50} = [w, {i}, w]\n" for i in range(int(lines)))
    body += "end = clock() + 0.3\nwhile clock() < end: sum(range(30000))\n"
    exec(compile(body, "long_module.py", "exec"), {"w": 1, "clock": time.thread_time})


globals()[sys.argv[1]](*sys.argv[2:])
