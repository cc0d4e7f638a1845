"""A region as a decorator."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._core import region


def decorate(
    function: Any, name: str, stream: object, measure: Any, work: Any, unit: Any, parent: Any
) -> Callable[..., Any]:
    if not callable(function) or isinstance(function, type | staticmethod):
        raise TypeError(f"a region decorates a function, not {function!r}")

    # A Region for each call, as calls in several threads or tasks then share nothing.
    def block() -> Any:
        return region(name, stream, measure=measure, work=work, unit=unit, parent=parent)

    def call(*args: Any, **kwargs: Any) -> Any:
        with block():
            return function(*args, **kwargs)

    async def await_call(*args: Any, **kwargs: Any) -> Any:
        with block():
            return await function(*args, **kwargs)

    def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, value = generator.send, None
        while True:
            try:
                with block():
                    item = resume(value)
            except StopIteration as end:
                return end.value
            try:
                resume, value = generator.send, (yield item)
            except GeneratorExit:
                generator.close()
                raise
            except BaseException as error:
                resume, value = generator.throw, error

    async def iterate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resume, value = generator.asend, None
        while True:
            try:
                with block():
                    item = await resume(value)
            except StopAsyncIteration:
                return
            try:
                resume, value = generator.asend, (yield item)
            except GeneratorExit:
                await generator.aclose()
                raise
            except BaseException as error:
                resume, value = generator.athrow, error

    wrapper: Any = call
    if inspect.iscoroutinefunction(function):
        wrapper = await_call
    elif inspect.isgeneratorfunction(function):
        wrapper = iterate
    elif inspect.isasyncgenfunction(function):
        wrapper = iterate_async
    # torch.compile counts recompilations by code object, so each function needs its own.
    wrapper.__code__ = wrapper.__code__.replace()
    return functools.update_wrapper(wrapper, function)
