"""Each layer's time inside a replayed CUDA graph. Needs PyTorch and a CUDA device."""

import gputime
import torch
from torch import nn

torch.set_grad_enabled(False)
with torch.device("cuda"):
    model = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(4)))
    token = torch.randn(1, 4096)

model(token)  # as before any capture, warm up and synchronise
torch.cuda.synchronize()

graph = torch.cuda.CUDAGraph()
with gputime.torch.watch(model), torch.cuda.graph(graph):
    model(token)  # its regions become part of the graph

for _ in range(1000):
    with gputime.region("token", gputime.HOST, work=1, unit="tokens"):
        graph.replay()
        torch.cuda.synchronize()

report = gputime.report()
print(report)
print(f"The first layer's p99 is {report['Sequential/0'].p99_ns / 1000:.1f} µs.")
