"""Prints torch.profiler's self CPU time by operator, for a short run of a workload."""

import json
import runpy
import sys

import torch

workload = runpy.run_path(sys.argv[1])
if "WorldModel" in workload:
    model = workload["WorldModel"](256)
    optimizer = torch.optim.Adam(model.parameters())
    inputs = torch.randn(20, 50, 64), torch.randn(20, 50, 6)

    def step():
        workload["train_step"](model, optimizer, *inputs)
else:
    torch.set_grad_enabled(False)
    net = workload["resnet18"]().eval()

    def step():
        workload["measured"](net, torch.randn(1, 3, 224, 224), 5)


step()
with torch.profiler.profile() as tracer:
    step()
    step()
print(json.dumps({row.key: row.self_cpu_time_total for row in tracer.key_averages()}))
