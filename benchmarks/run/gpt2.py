"""GPT-2 small with random weights: an eager training step, and a graphed step of decoding."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import GPT2Config, GPT2LMHeadModel

Step = Callable[[], None]
BLOCKS = [f"h.{index}" for index in range(12)]


class Regions:
    """How a tool opens and closes a region. This one does nothing."""

    def push(self, name: str) -> None:
        pass

    def pop(self) -> None:
        pass


class Gpt2:
    def __init__(self) -> None:
        torch.manual_seed(0)
        with torch.device("cuda"):
            self.model = GPT2LMHeadModel(GPT2Config())
            self.tokens = torch.randint(50257, (2, 256))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-5, fused=True)
        self.regions = Regions()
        for name, block in zip(BLOCKS, self.model.transformer.h, strict=True):
            block.register_forward_pre_hook(lambda *_, name=name: self.regions.push(name))
            block.register_forward_hook(lambda *_: self.regions.pop())

    @contextmanager
    def region(self, name: str) -> Iterator[None]:
        self.regions.push(name)
        yield
        self.regions.pop()

    def train(self) -> None:
        with self.region("step"):
            with self.region("forward"), torch.autocast("cuda", torch.bfloat16):
                loss = self.model(self.tokens, labels=self.tokens, use_cache=False).loss
            with self.region("backward"):
                loss.backward()
            with self.region("optimizer"):
                self.optimizer.step()
                self.optimizer.zero_grad()
        torch.cuda.synchronize()

    def next_token(self) -> Any:
        body = self.model.transformer
        with torch.no_grad():
            state = body.wte(self.tokens[:1, :1])
            for block in body.h:
                state = block(state)
                state = state[0] if isinstance(state, tuple) else state
            return self.model.lm_head(body.ln_f(state)).argmax()

    def capture_decoding(self) -> Step:
        self.model.eval()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.next_token()
        self.model.train()

        def decode() -> None:
            self.regions.push("decode")
            graph.replay()
            self.regions.pop()
            torch.cuda.synchronize()

        return decode

    def warm_up(self) -> None:
        for _ in range(5):
            self.train()
        self.model.eval()
        self.next_token()
        self.model.train()
        torch.cuda.synchronize()


def median_ms(step: Step, count: int) -> float:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3
