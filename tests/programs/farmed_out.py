"""Jobs whose work is done by other processes."""

import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))  # line: burn


def with_joblib():
    import joblib

    joblib.Parallel(n_jobs=2)(joblib.delayed(burn)(0.3) for _ in range(4))


class Data:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        burn(0.025)
        return index


def spawning_each_epoch():
    """The dataset is tiny, so `iter` returns long before the workers have imported PyTorch."""
    import torch

    loader = torch.utils.data.DataLoader(Data(), num_workers=1, multiprocessing_context="spawn")
    start = time.monotonic()
    for _ in range(2):
        for _ in loader:  # line: loop
            pass
    print(time.monotonic() - start)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
