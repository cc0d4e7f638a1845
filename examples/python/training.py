"""Where does a training step's time go? Needs PyTorch and a CUDA device."""

import gputime
import torch
from torch import nn

with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024))
    batch = torch.randn(2048, 1024)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)


@gputime.region("step")
def step() -> None:
    loss = model(batch).square().mean()
    loss.backward()
    with gputime.region("optimizer"):
        optimizer.step()
        optimizer.zero_grad()


step()  # the first one loads kernels and allocates
torch.cuda.synchronize()
with gputime.torch.watch(model), gputime.profile() as profile:
    for _ in range(10):
        step()
print(profile.report)
