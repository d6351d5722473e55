"""Trains for two epochs of 20 steps, and evaluates after each. Step 27 waits for a slow disk."""

import time

import torch
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __len__(self):
        return 20 * 32

    def __getitem__(self, index):
        return torch.full((512,), float(sum(range(8_000)) % 7))


def wait_for_disk():
    time.sleep(1.5)


torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.Linear(1024, 1024))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
for epoch in range(2):
    for index, batch in enumerate(DataLoader(Samples(), batch_size=32)):
        loss = model(batch).mean()
        if (epoch, index) == (1, 7):
            wait_for_disk()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        for batch in DataLoader(Samples(), batch_size=64):
            model(batch)
