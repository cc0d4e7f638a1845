"""Holds attribution against proton, torch.profiler and bare CUPTI, on GPT-2.

    python3 profilers.py LIB_FOLDER [RESULTS_FOLDER]

Each tool has processes of its own, which start together and then have the GPU one at a time. A
process times its steps before the tool starts and after, since processes differ by several percent.
"""

import ctypes
import fcntl
import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from gpt2 import BLOCKS, Gpt2, Regions, median_ms

TRAINING, DECODING, LONG_DECODING, LONG_TRAINING = 30, 300, 10000, 200
Figures = dict[str, float]


class Stream(ctypes.Structure):
    _fields_ = (("backend", ctypes.c_uint64), ("rest", ctypes.c_uint64 * 2))


class Gputime(Regions):
    host = Stream(1)

    def __init__(self, libraries: Path, results: Path) -> None:
        self.results = results
        self.library = ctypes.CDLL(str(libraries / "libgputime.so"))
        self.library.gputime_last_error.restype = ctypes.c_char_p
        self.require(self.library.gputime_set_attribution(True))

    def require(self, status: int) -> None:
        if status:
            sys.exit(self.library.gputime_last_error().decode())

    def push(self, name: str) -> None:
        self.library.gputime_push(name.encode(), self.host)

    def pop(self) -> None:
        self.library.gputime_pop()

    def save(self, name: str) -> None:
        self.require(self.library.gputime_wait_all(ctypes.c_double(10000)))
        self.require(self.library.gputime_save_report(bytes(self.results / f"gpt2-{name}.json")))
        self.library.gputime_reset_all()


class Proton(Regions):
    def __init__(self, results: Path) -> None:
        from triton import profiler

        self.proton = profiler
        profiler.start(str(results / "proton"))

    def push(self, name: str) -> None:
        self.proton.enter_scope(name)

    def pop(self) -> None:
        self.proton.exit_scope()


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def run_long(model: Gpt2, decode: Any, tool: Gputime) -> Figures:
    before = resident_mb()
    median_ms(decode, LONG_DECODING)
    median_ms(model.train, LONG_TRAINING)
    began = time.perf_counter()
    tool.save("long")
    return {"report_s": time.perf_counter() - began, "growth_mb": resident_mb() - before}


def measure(model: Gpt2, tool: str, libraries: Path, results: Path, long: bool) -> Figures:
    train_ms = median_ms(model.train, TRAINING)
    decode_ms = median_ms(model.capture_decoding(), DECODING)
    if tool == "gputime":
        model.regions = Gputime(libraries, results)
    elif tool == "proton":
        model.regions = Proton(results)
    elif tool == "torch.profiler":
        profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        profile.start()
    elif ctypes.CDLL(str(libraries / "libbare_cupti.so")).start_bare_cupti():
        sys.exit("CUPTI did not start")
    figures = {"train_ms": train_ms, "train": median_ms(model.train, TRAINING) / train_ms}
    if isinstance(model.regions, Gputime):
        model.regions.save("train")
    if tool == "torch.profiler":
        profile.stop()
        profile.export_chrome_trace(str(results / "torch.json"))
        profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        profile.start()
    decode = model.capture_decoding()
    figures |= {"decode_ms": decode_ms, "decode": median_ms(decode, DECODING) / decode_ms}
    if isinstance(model.regions, Gputime):
        model.regions.save("decode")
        figures |= run_long(model, decode, model.regions) if long else {}
    elif isinstance(model.regions, Proton):
        model.regions.proton.finalize()
    return figures


def work(tool: str, libraries: Path, results: Path, long: bool, ready: Any, answers: Any) -> None:
    model = Gpt2()
    model.warm_up()
    ready.wait(120)
    with open(results / "turn", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        figures: Figures = {}
        try:
            figures = measure(model, tool, libraries, results, long)
            print(
                f"     {tool:15} training {figures['train']:.3f} times {figures['train_ms']:.1f} ms"
                f", decoding {figures['decode']:.3f} times {figures['decode_ms']:.3f} ms",
                flush=True,
            )
        finally:
            answers.put((tool, figures))
    ready.wait(200)  # an exit disturbs the others


def expect(what: str, found: float, most: float, unit: str) -> bool:
    print(f"{'met ' if found <= most else 'MISS'} {what}: {found:.3f} {unit} (at most {most:.3f})")
    return found <= most


def proton_ns(node: Any, path: list[str]) -> float:
    """The time beneath the frames that these names lead to, whatever lies between them."""
    rest = path[1:] if path and node["frame"]["name"] == path[0] else path
    own = 0 if rest else node["metrics"].get("time (ns)", 0)
    return float(own + sum(proton_ns(child, rest) for child in node["children"]))


def torch_union_ns(trace: Path) -> float:
    events = json.loads(trace.read_text())["traceEvents"]
    commands = [e for e in events if e.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    union = reached = 0.0
    for start, end in sorted((e["ts"], e["ts"] + e["dur"]) for e in commands):
        union += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return union * 1e3


def judge_rows(results: Path, name: str, blocks_under: list[str]) -> list[bool]:
    rows = json.loads((results / f"gpt2-{name}.json").read_text())["regions"]
    launched = {"/".join(r["path"]): r for r in rows if r["measure"] == "launched"}
    proton = json.loads((results / "proton.hatchet").read_text())[0]
    apart = []
    for block in BLOCKS:  # proton records only kernels
        path = [*blocks_under, block]
        own = [r for r in rows if r["path"][:-1] == path]
        moved = sum(r["total_ns"] for r in own if r.get("work_unit"))
        apart.append((launched["/".join(path)]["total_ns"] - moved) / proton_ns(proton, path) - 1)
    placed = sum(r["count"] for r in rows if r.get("command"))
    flat = sum(r["count"] for r in rows if r["path"][0] == "[commands]")
    owned = launched[blocks_under[0]]["commands"]
    lacking = sum(r["dropped"] + r["pending"] + r.get("unplaced", 0) for r in rows)
    print(f"     {name}: {placed} commands under regions, {owned} launched, {flat} in all")
    met = [
        expect(f"{name}: the worst block against proton", 100 * max(map(abs, apart)), 3, "%"),
        expect(f"{name}: commands lost or twice counted", abs(placed - owned) + lacking, 0, ""),
    ]
    if name == "train":
        step = launched["step"]["total_ns"]
        parts = sum(launched[f"step/{p}"]["total_ns"] for p in ("forward", "backward", "optimizer"))
        theirs = torch_union_ns(results / "torch.json")
        met += [
            expect("commands outside the step", abs(flat - placed), 0, ""),
            expect("the three parts against the step", 100 * abs(parts / step - 1), 1, "%"),
            expect("the step against torch.profiler", 100 * abs(step / theirs - 1), 1, "%"),
        ]
    return met


def main(libraries: Path, results: Path) -> int:
    tools = ["gputime", "proton", "torch.profiler", "bare CUPTI"] * 2
    context = multiprocessing.get_context("spawn")
    ready, answers = context.Barrier(len(tools)), context.Queue()
    for index, tool in enumerate(tools):
        arguments = (tool, libraries, results, index == 0, ready, answers)
        context.Process(target=work, args=arguments, daemon=True).start()
    found = [answers.get(timeout=80) for _ in tools]

    def median(tool: str, key: str) -> float:
        return float(statistics.median(f[key] for name, f in found if name == tool and key in f))

    least = min(1.15, median("proton", "train"), median("torch.profiler", "train"))
    decoding = median("gputime", "decode") / median("bare CUPTI", "decode")
    long = f"{LONG_DECODING} steps of decoding and {LONG_TRAINING} of training"
    met = [
        expect("training", median("gputime", "train"), least, "times"),
        expect("decoding against bare CUPTI", decoding, 1.05, "times"),
        expect(f"growth over {long}", median("gputime", "growth_mb"), 30, "MB"),
        expect("their report", median("gputime", "report_s"), 0.5, "s"),
        *judge_rows(results, "train", ["step", "forward"]),
        *judge_rows(results, "decode", ["decode"]),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else folder)))
