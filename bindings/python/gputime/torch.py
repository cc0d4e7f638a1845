"""For PyTorch, which this module does not import until it is used."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import torch

    from ._core import Measure

__all__ = ["Watch", "watch"]


class Watch:
    """The hooks of a watch(). remove() takes them off, as does the end of a with block."""

    def __init__(self, handles: list[torch.utils.hooks.RemovableHandle]) -> None:
        self._handles = handles

    def remove(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def watch(
    model: torch.nn.Module, depth: int = 2, *, stream: object = None, measure: Measure | None = None
) -> Watch:
    """Gives the model, and its modules down to `depth`, a region forward and one backward.

    A ModuleList or ModuleDict is no level. stream and measure are as for gputime.region().
    """
    from ._watch import add_hooks

    return Watch(add_hooks(model, depth, stream, measure))
