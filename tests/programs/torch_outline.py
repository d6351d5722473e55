"""Trains with an outline of PyTorch: its files, functions and arguments, as the agent knows them.

It takes 12 steps in two epochs, evaluates between them, and is then killed.
"""

import ctypes
import enum
import os
import signal
import threading
import time

native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libtorch_outline.so"))
native.enter_record.restype = ctypes.c_void_p
native.exit_record.argtypes = [ctypes.c_void_p]

FILES = {
    "_ops.py": """
class Operator:
    def __call__(self, *args):
        return native.enter_record() if len(args) == 2 else native.exit_record(args[0])
""",
    "autograd/profiler.py": """
class record_function:
    def __init__(self, name):
        self.name = name
    def __enter__(self):
        self.record = Operator()(self.name, None)
    def __exit__(self, kind, error, traceback):
        assert Operator()(self.record) == 1
""",
    "optim/optimizer.py": """
class Optimizer:
    def wrapper(*args):
        with record_function("Optimizer.step"):
            pass
""",
    "utils/data/dataloader.py": """
class Loader:
    def __init__(self, count):
        self.items = iter(range(count))
    def __iter__(self):
        return self
    def __next__(self):
        with record_function("enumerate(DataLoader)"):
            return next(self.items)
""",
    "nn/modules/module.py": """
class Module:
    def _wrapped_call_impl(self, *args):
        return self._call_impl(*args)
    def _call_impl(self, forward):
        assert not native.is_tracing()
        return (lambda: self and forward())()
    __call__ = _wrapped_call_impl
""",
}
torch = {"native": native}
for file, source in FILES.items():
    exec(compile(source, f"/s\u00e9\u4e16/site-packages/torch/{file}", "exec"), torch)
label, Loader, Module = torch["record_function"], torch["Loader"], torch["Module"]


class Names(str, enum.Enum):
    INNER = "inner"


def forward():
    with label("\u00e9\u4e16\U0001f525"), label(Names.INNER):
        Module()(lambda: time.sleep(0.02))


def train():
    model, first, second = Module(), torch["Optimizer"](), torch["Optimizer"]()
    for epoch in range(2):
        for _ in Loader(6):
            model(forward)
            first.wrapper()
            second.wrapper()
        native.set_gradients(False)
        for _ in Loader(0 if epoch else 10):
            model(lambda: time.sleep(0.02))
        native.set_gradients(True)


def label_endlessly():
    for number in range(2000):
        with label(f"item {number}"):
            pass


train()
helper = threading.Thread(target=label_endlessly)
helper.start()
helper.join()
os.kill(os.getpid(), signal.SIGKILL)
