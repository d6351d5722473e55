"""Three ranks that multiprocessing starts, with no RANK. Rank 2 is the straggler.

The arguments are the start method and, for a deadlock that ends in a time-out, `hang`.
"""

import datetime
import os
import sys
import time

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset

HANGS = "hang" in sys.argv
STEPS = 30


class Noise(Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        return torch.full([16], float(sum(range(300_000)) % 7))


def train(rank):
    distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
    distributed.new_group([1, 2])  # In which they are 0 and 1.
    group = distributed.new_group(timeout=datetime.timedelta(seconds=8 if HANGS else 300))
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 16), process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    batches = DataLoader(Noise(), num_workers=1, multiprocessing_context="fork")
    for step, batch in enumerate(batches):
        if rank == 2:
            time.sleep(0.08)  # line: late
        model(batch).sum().backward()
        optimizer.step()
        if HANGS and step == 10 and rank == 1:
            distributed.recv(batch, src=0, group=group)  # line: odd
    distributed.barrier()
    os._exit(0)  # A gloo thread that asks for the GIL while Python shuts down aborts the rank.


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)], lr=1)  # Forked ranks then share what this imports.
    torch.multiprocessing.start_processes(train, nprocs=3, start_method=sys.argv[1])
