"""What the calls of sprof's Python package cost."""

from benchmarks.bench import PYTHON, Bench, print_table

METER = """
import json, sys, timeit
sys.path.insert(0, "lib/sprof/python")
import sprof
if sys.argv[1:]:
    import torch._dynamo

@sprof.region("decorated")
def decorated():
    pass

def ns_each(statement):
    return min(timeit.repeat(statement, globals=globals(), number=20_000, repeat=15)) * 50_000

print(json.dumps({
    "`with sprof.region(name)`, in and out": ns_each("with sprof.region('eval'): pass"),
    "A decorated function": ns_each("decorated()"),
    "`sprof.step()`": ns_each("sprof.step()"),
    "`sprof.pause()` or `sprof.resume()`": ns_each("sprof.pause(); sprof.resume()") / 2,
}))
"""


def measure(bench: Bench) -> None:
    columns = {
        "Not recorded": bench.truth(PYTHON, "-c", METER),
        "Recorded": bench.truth(*bench.record(), PYTHON, "-c", METER),
        "Recorded, with torch.compile loaded": bench.truth(
            *bench.record(), bench.torch_python, "-c", METER, "dynamo"
        ),
    }
    print_table(
        "Calls of the Python package, the best of 15 rounds",
        ["Call", *columns],
        [
            (call, *(f"{column[call]:.0f} ns" for column in columns.values()))
            for call in columns["Recorded"]
        ],
    )
