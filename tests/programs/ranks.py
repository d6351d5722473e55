"""A small distributed job with DataLoader workers, for torchrun."""

import os

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset


class Noise(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        return torch.tensor([float(sum(range(4000)) % 7) for _ in range(128)])


def train():
    model = nn.parallel.DistributedDataParallel(nn.Linear(128, 4096))
    for batch in DataLoader(Noise(), batch_size=8, num_workers=1, multiprocessing_context="fork"):
        for _ in range(20):
            model(batch).square().mean().backward()


distributed.init_process_group(
    "gloo", f"file://{os.getcwd()}/rendezvous", rank=int(os.environ["RANK"]), world_size=2
)
train()
distributed.destroy_process_group()
os._exit(0)  # A gloo thread that asks for the GIL while Python shuts down aborts the rank.
