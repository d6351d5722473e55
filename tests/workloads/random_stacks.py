"""Never has the same stack twice, which is the worst case for whatever keeps distinct stacks."""

import argparse
import random
import time

DEPTH = 150
STEPS = []
for number in range(50):
    source = f"def step_{number}(depth): return descend(depth)"
    exec(compile(source, f"<step {number}>", "exec"))
    STEPS.append(globals()[f"step_{number}"])


def descend(depth):
    if depth == 0:
        return sum(range(20_000))
    return random.choice(STEPS)(depth - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="of CPU time")
    args = parser.parse_args()
    while time.process_time() < args.seconds:
        for _ in range(200):
            descend(DEPTH)


if __name__ == "__main__":
    main()
