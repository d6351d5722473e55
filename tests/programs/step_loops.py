"""Loops as people write them, with no word of sprof. Each prints its own count and median.

Several loops run in a process each, which spares importing PyTorch again. With --blocks they run
here, and each is recorded under its name by sprof.profile().
"""

import itertools
import json
import os
import statistics
import sys
import threading
import time

import torch
from torch import nn
from torch.profiler import record_function
from torch.utils.data import DataLoader

torch.set_num_threads(1)
lengths = []


class Model(nn.Linear):
    """It sleeps, so that a step's time does not depend on where a timer begins it."""

    def __init__(self):
        super().__init__(4, 4)

    def forward(self, inputs):
        time.sleep(0.02)
        return super().forward(inputs)


class Samples(torch.utils.data.Dataset):
    transform = nn.Identity()

    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.transform(torch.ones(4))


def timed(items):
    start = time.perf_counter()
    for item in items:
        yield item
        lengths.append(time.perf_counter() - start)
        start += lengths[-1]


def make_pair():
    model = Model()
    return model, torch.optim.SGD(model.parameters(), lr=0.01)


def learn(model, optimizer, inputs):
    optimizer.zero_grad()
    model(inputs).sum().backward()
    optimizer.step()


def epochs():
    model, optimizer = make_pair()
    for _ in range(3):
        for batch in timed(DataLoader(Samples(20), batch_size=2)):
            learn(model, optimizer, batch)
        with torch.no_grad():
            for batch in DataLoader(Samples(10)):
                model(batch)


def saving():
    model, optimizer = make_pair()
    for step in timed(range(45)):
        learn(model, optimizer, torch.ones(4))
        if step % 10 == 9:
            time.sleep(0.3)  # Saves.


def gan():
    pairs = [make_pair(), make_pair()]
    for _ in timed(range(20)):
        for model, optimizer in pairs:
            learn(model, optimizer, torch.ones(4))


def accumulation():
    model, optimizer = make_pair()
    batches = iter(DataLoader(Samples(45), num_workers=1))
    for _ in timed(range(15)):
        for batch in itertools.islice(batches, 3):
            model(batch).sum().backward()
        optimizer.step()


def batches():
    model = Model()
    for _ in range(2):
        for batch in timed(DataLoader(Samples(12))):
            model(batch)


def labels():
    for step in timed(range(22)):
        with record_function(f"request {step}"), record_function("waiting"):
            time.sleep(0.02)


@torch.inference_mode()
def inference():
    transform, model = nn.Identity(), nn.Sequential(Model(), nn.ReLU())
    for _ in timed(range(26)):
        model(transform(torch.ones(4)))


def streams():
    """Its labels are ended by another thread, as a server's are."""

    def stream():
        with record_function("streaming"):
            yield

    model, optimizer = make_pair()
    clutter = []
    for step in timed(range(20)):
        begun = [stream() for _ in range(20)]
        for each in begun:
            next(each)
            clutter.append(bytes(600 + 50 * step))  # Gives the labels new addresses.
        thread = threading.Thread(target=list, args=[itertools.chain(*begun)])
        thread.start()
        thread.join()
        learn(model, optimizer, torch.ones(4))


def run(name):
    lengths.clear()
    globals()[name]()
    median = statistics.median(lengths[1:])  # The first step warms up.
    truth = {"name": name, "pid": os.getpid(), "count": len(lengths), "median_s": median}
    print(json.dumps(truth), flush=True)


if sys.argv[1] == "--blocks":
    import sprof

    for name in sys.argv[2:]:
        with sprof.profile(name, quiet=True):
            run(name)
else:
    make_pair()  # It imports much.
    for name in sys.argv[1:]:
        if os.fork() == 0:
            run(name)
            os._exit(0)
        assert os.wait()[1] == 0
