"""Regions for a PyTorch model's modules.

Forward, they come from module hooks. Backward hooks of modules would add nodes to the graph, which
costs time and fails on in-place operations. So the nodes where a module's call begins and ends get
a hook that says whose turn it is: autograd runs nodes in the reverse order of their making.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from . import _compiling, _core
from ._errors import MisuseError

if TYPE_CHECKING:
    from ._core import Measure

_Tensor = torch.Tensor
_is_compiling = torch.compiler.is_compiling
_is_grad_enabled = torch.is_grad_enabled
_next_node = torch.autograd._get_sequence_nr
_current_pass = torch._C._current_graph_task_id  # -1 outside a backward pass
_NESTS = (tuple, list, dict)
_CONTAINERS = (torch.nn.ModuleList, torch.nn.ModuleDict)


class _Call:
    """One call of a module. The graph keeps it alive, so it holds no tensor and no node."""

    __slots__ = ("caller", "depth", "first_node", "hooks", "name", "outer")

    def __init__(self, hooks: _Hooks, outer: _Call | None) -> None:
        self.hooks = hooks
        self.outer = outer
        self.first_node = _next_node()
        self.depth: int = outer.depth + 1 if outer else 0
        self.name = hooks.name.removeprefix(outer.hooks.prefix) if outer else hooks.name
        # Where the thread of the forward pass is: in backward(), when that matters.
        self.caller = None if outer else _thread.place


class _Thread(threading.local):
    def __init__(self) -> None:
        self.place = _core.follow_thread().cast("Q")
        self.forward: list[tuple[_Call, _core.Region]] = []
        self.hooked: set[int] = set()
        # For each backward pass, the outermost first: the calls whose regions are open.
        self.passes: dict[int, list[tuple[_Call, _core.Region]]] = {}


_thread = _Thread()


def _mark(values: Iterable[Any], innermost: _Call | None, hooked: set[int]) -> None:
    """Has each tensor's node begin the turn of the call that made it."""
    for value in values:
        if value is None:
            continue
        if isinstance(value, _Tensor):
            node = value.grad_fn
            if node is not None and (number := node._sequence_nr()) not in hooked:
                hooked.add(number)
                call = innermost
                while call and number < call.first_node:
                    call = call.outer
                node.register_prehook(partial(_turn_to, call))
        elif isinstance(value, _NESTS):
            _mark(value.values() if isinstance(value, dict) else value, innermost, hooked)


def _close(opened: list[tuple[_Call, _core.Region]], keep: int = 0) -> None:
    while len(opened) > keep:
        opened.pop()[1].__exit__(None, None, None)


def _drop_failed_passes() -> None:
    """An exception in a backward pass calls no hook, and leaves its regions open."""
    for opened in _thread.passes.values():
        while opened:
            opened.pop()[1]._drop()
    _thread.passes.clear()


def _begin_pass(number: int) -> list[tuple[_Call, _core.Region]]:
    passes = _thread.passes
    opened = passes[number] = []

    def end() -> None:
        _close(opened)
        passes.pop(number, None)

    torch.autograd.Variable._execution_engine.queue_callback(end)
    return opened


def _turn_to(call: _Call | None, _gradients: object) -> None:
    number = _current_pass()
    opened = _thread.passes.get(number)
    if opened is None:
        outermost = call
        while outermost and outermost.outer:
            outermost = outermost.outer
        if type(outermost) is _Call:  # else this pass may be inside another
            _drop_failed_passes()
        opened = _begin_pass(number)
    _open_down_to(call, opened)


def _open_down_to(call: _Call | None, opened: list[tuple[_Call, _core.Region]]) -> None:
    if call is None:
        _close(opened)
    elif call.depth < len(opened) and opened[call.depth][0] is call:
        _close(opened, call.depth + 1)
    else:
        _open_down_to(call.outer, opened)
        name, parent = call.name, None
        if call.caller is not None and type(call) is _Call:
            name += " (backward)"
            parent = None if call.caller is _thread.place else call.caller[0]
        opened.append((call, call.hooks.open(name, parent)))


class _Recomputation(_Call):
    """An outermost call during a backward pass, as activation checkpointing makes."""

    __slots__ = ()

    def __init__(self, hooks: _Hooks) -> None:
        super().__init__(hooks, None)
        for opened in _thread.passes.values():
            for call, _ in opened:
                if hooks.name.startswith(call.hooks.prefix):
                    self.name = hooks.name.removeprefix(call.hooks.prefix)


class _Hooks:
    """Those of one module."""

    def __init__(self, name: str, prefix: str, stream: object, measure: Measure | None) -> None:
        self.name, self.prefix, self.stream, self.measure = name, prefix, stream, measure

    def open(self, name: str, parent: Any = None) -> _core.Region:
        if parent is None and self.measure is None:  # keywords take time
            return _core.region(name, self.stream).__enter__()
        return _core.region(name, self.stream, measure=self.measure, parent=parent).__enter__()

    def before(self, _module: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if _is_compiling():
            return _compiling.warn_once()
        forward, hooked = _thread.forward, _thread.hooked
        if forward and not self.prefix:  # KeyboardInterrupt calls no hook
            while any(call.hooks is self for call, _ in forward):
                forward.pop()[1]._drop()
        outer = forward[-1][0] if forward else None
        if outer is None:
            hooked.clear()
        if outer is None and _current_pass() >= 0:
            call: _Call = _Recomputation(self)
            name = call.name + " (recompute)"
        else:
            if outer is None:
                _drop_failed_passes()
            call = _Call(self, outer)
            name = call.name
        if _is_grad_enabled():
            _mark((*args, *kwargs.values()), outer, hooked)
        forward.append((call, self.open(name)))

    def after(self, _module: object, _args: object, output: object) -> None:
        if _is_compiling():
            return
        forward = _thread.forward
        if forward and forward[-1][0].hooks is self:
            call, region = forward.pop()
            region.__exit__(None, None, None)
            if _is_grad_enabled():
                _mark((output,), call, _thread.hooked)


def _modules(module: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, child in module.named_children() if depth else ():
        is_container = isinstance(child, _CONTAINERS)
        if not is_container:
            yield prefix + name, child
        yield from _modules(child, f"{prefix}{name}.", depth if is_container else depth - 1)


def add_hooks(model: Any, depth: int, stream: object, measure: Measure | None) -> list[Any]:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"watch needs a torch.nn.Module, not {model!r}")
    if depth < 0:
        raise MisuseError("depth cannot be negative")
    if isinstance(model, torch.nn.parallel.DistributedDataParallel):
        model = model.module
    modules = {model: _Hooks(type(model).__name__, "", stream, measure)}
    for name, module in _modules(model, "", depth):
        if not isinstance(module, torch.jit.ScriptModule):  # which takes no hooks
            modules.setdefault(module, _Hooks(name, name + ".", stream, measure))
    for module, hooks in modules.items():
        others = (getattr(hook, "__self__", None) for hook in module._forward_pre_hooks.values())
        if any(isinstance(other, _Hooks) for other in others):
            raise MisuseError(f"{hooks.name} is watched already")
    handles = []
    for module, hooks in modules.items():
        handles.append(module.register_forward_pre_hook(hooks.before, with_kwargs=True))
        handles.append(module.register_forward_hook(hooks.after, always_call=True))
    return handles
