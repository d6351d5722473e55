"""Trains four small models on a GPU, and then uses a loader, events and a graph."""

import json
import os
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SECONDS_FOR_EACH = 0.8


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(64, 256, num_layers=2, batch_first=True)

    def forward(self, sequences):
        outputs, _ = self.lstm(sequences)
        return outputs[:, -1]


def train_step(model, optimizer, inputs, labels):
    optimizer.zero_grad()
    scores = model(inputs)  # line: forward
    loss = nn.functional.cross_entropy(scores, labels)
    loss.backward()  # line: backward
    optimizer.step()  # line: step
    return loss


def train(model, shape, optimizer_class):
    model = model.cuda()
    optimizer = optimizer_class(model.parameters(), lr=0.01)
    inputs = torch.randn(shape).cuda()
    labels = torch.zeros(shape[0], dtype=torch.long).cuda()
    train_step(model, optimizer, inputs, labels)
    end = time.process_time() + SECONDS_FOR_EACH
    while time.process_time() < end:
        train_step(model, optimizer, inputs, labels)
    torch.cuda.synchronize()


def mlp():
    model = nn.Sequential(nn.Linear(1024, 2048), nn.ReLU(), nn.Linear(2048, 10))
    train(model, (1024, 1024), torch.optim.SGD)


def cnn():
    layers = [nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    train(model, (32, 3, 32, 32), torch.optim.SGD)


def lstm():
    train(Recurrent(), (64, 16, 64), torch.optim.Adam)


def transformer():
    block = nn.TransformerEncoderLayer(256, 4, batch_first=True)
    train(nn.Sequential(block, nn.Flatten()), (16, 64, 256), torch.optim.AdamW)
    # In 16 bits, attention goes to other kernels.
    heads = torch.empty(4, 8, 128, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    nn.functional.scaled_dot_product_attention(heads, heads, heads).sum().backward()


def load_batches():
    """Gives the number of batches that came pinned, from workers forked after CUDA's start."""
    samples = TensorDataset(torch.randn(256, 128))
    loader = DataLoader(samples, 16, num_workers=2, pin_memory=True, multiprocessing_context="fork")
    pinned = 0
    for (batch,) in loader:
        pinned += batch.is_pinned()
        batch.cuda(non_blocking=True)
    return pinned


def wait_for_results():
    """Gives the seconds of three equal products, by CUDA's events."""
    square = torch.empty(1 << 15, 1 << 15, dtype=torch.bfloat16, device="cuda")
    first, last = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    first.record()
    corner = (square @ square)[0, 0]
    corner.item()  # line: item
    product = square @ square
    torch.cuda.synchronize()  # line: synchronize
    product = square @ product
    product[0].cpu()  # line: cpu
    last.record()
    last.synchronize()
    return first.elapsed_time(last) / 1000


def copy_on_device():
    source, target = torch.empty(2, 16, device="cuda")
    for _ in range(20_000):
        target.copy_(source)
        source.zero_()


def upload_and_cast():
    batch = torch.empty(16)
    for _ in range(5000):
        on_device = batch.to("cuda")  # line: upload
        on_device.to(torch.float16)  # line: cast


def replay_graph(replays):
    values = torch.empty(1 << 26, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.cos_()
    for _ in range(replays):
        graph.replay()  # line: replay
    torch.cuda.synchronize()
    return replays


def main():
    mlp()
    cnn()
    lstm()
    transformer()
    copy_on_device()
    upload_and_cast()
    facts = {
        "pid": os.getpid(),
        "pinned_batches": load_batches(),
        "event_s": wait_for_results(),
        "replays": replay_graph(500),
    }
    print(json.dumps(facts), flush=True)


if __name__ == "__main__":
    main()
