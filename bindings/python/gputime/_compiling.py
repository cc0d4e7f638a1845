"""Keeps regions out of what torch.compile traces.

region() is a C function, which would break the graph. So the compiler is given a stand-in for it,
as soon as it is imported. Code that is not compiled pays nothing for this.
"""

from __future__ import annotations

import sys

from ._core import Region, region
from ._errors import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_COMPILER = "torch._dynamo"
_warned = False


def warn_once() -> None:
    global _warned
    if not _warned:
        _warned = True
        warn(
            "gputime does not measure regions inside code that torch.compile compiles; put the "
            "region around the compiled call",
            1,
        )


# As torch.compiler.assume_constant_result marks it: it runs while tracing, and is in no graph.
warn_once._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _substitute(compiler: Any) -> None:
    from contextlib import nullcontext, suppress

    def no_region(*args: object, **kwargs: object) -> object:
        warn_once()
        return nullcontext()

    def no_kept_region(builder: Any, _: Region) -> object:
        warn_once()
        builder.install_guards(compiler.guards.GuardBuilder.TYPE_MATCH)
        return compiler.variables.ctx_manager.NullContextVariable(source=builder.source)

    # A PyTorch that lacks either still imports, and breaks its graph at such a region.
    with suppress(AttributeError, ImportError, TypeError, ValueError):
        compiler.substitute_in_graph(region, skip_signature_check=True)(no_region)
        compiler.variables.builder.VariableBuilder._type_dispatch()[Region] = no_kept_region


class _Watcher:
    """Finds no module itself. It adds a last step to the loading of the compiler."""

    is_asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != _COMPILER or self.is_asking:
            return None
        from importlib.util import find_spec

        self.is_asking = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_asking = False
        if spec is None:
            return None
        load = spec.loader.exec_module

        def load_and_substitute(module: Any) -> None:
            load(module)
            if module.__name__ == _COMPILER:
                _substitute(module)

        spec.loader.exec_module = load_and_substitute
        return spec


def prepare() -> None:
    if _COMPILER in sys.modules:
        _substitute(sys.modules[_COMPILER])
    else:
        sys.meta_path.insert(0, _Watcher())
