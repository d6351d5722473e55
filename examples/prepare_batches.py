"""A data pipeline with a few avoidable costs. It needs only the standard library."""

from __future__ import annotations

import copy
import pickle
import random
import zlib


class Dataset:
    def __init__(self, count: int) -> None:
        self.samples = [[random.random() for _ in range(256)] for _ in range(count)]

    def __getitem__(self, index: int) -> list[float]:
        sample = copy.deepcopy(self.samples[index])
        mean = sum(sample) / len(sample)
        return [value - mean for value in sample]


def checkpoint(dataset: Dataset) -> bytes:
    state = pickle.dumps(dataset)
    return zlib.compress(state, 9)


def main() -> None:
    dataset = Dataset(1000)
    for _ in range(12):
        for index in range(len(dataset.samples)):
            dataset[index]
        checkpoint(dataset)


if __name__ == "__main__":
    main()
