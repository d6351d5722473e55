"""Two ranks on two GPUs reduce a tensor again and again."""

import json
import os
import tempfile
import time

import torch  # type: ignore[import-not-found]

REDUCTIONS = 500


def reduce(rank: int, folder: str) -> None:
    torch.cuda.set_device(rank)
    rendezvous = f"file://{folder}/rendezvous"
    torch.distributed.init_process_group("nccl", init_method=rendezvous, rank=rank, world_size=2)
    values = torch.zeros(16 << 20, device="cuda")
    torch.distributed.all_reduce(values)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(REDUCTIONS):
        torch.distributed.all_reduce(values)
    torch.cuda.synchronize()
    if rank == 0:
        figures = {"loop_s": time.perf_counter() - start, "reductions": REDUCTIONS}
        print(json.dumps(figures), flush=True)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(reduce, (scratch,), nprocs=2)
