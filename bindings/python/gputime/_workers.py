"""The report at exit, also from multiprocessing's workers, which mostly end with _exit."""

from __future__ import annotations

import os
import sys

from . import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import StrPath

_STREAMS = ("stdout", "stderr")
_SWITCHES = ("", "on", "off", "0", "1", "true", "false", "yes", "no")
_asked: str | None = None
_asked_in = 0  # the id of the worker that asked for itself


def _is_worker() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def set_exit_report(destination: StrPath | None) -> None:
    """As GPUTIME_REPORT: a report at exit to "stderr", "stdout" or a file. None asks for none."""
    global _asked, _asked_in
    _core.set_exit_report(destination)
    name = "" if destination is None else os.fsdecode(destination)
    is_file = name and name not in _STREAMS
    _asked = os.path.join(os.getcwd().replace("%", "%%"), name) if is_file else name
    _asked_in = os.getpid() if _is_worker() else 0  # a spawned one repeats its parent's start


def _destination() -> str | None:
    """The family's, made this process's own."""
    name = os.environ.get("GPUTIME_REPORT", "") if _asked is None else _asked
    if name.lower() in _SWITCHES:
        return None
    if name in _STREAMS or name.startswith("/dev/") or "%p" in name.replace("%%", ""):
        return name
    stem, extension = os.path.splitext(name)
    return f"{stem}.%p{extension}"


def _finish() -> None:
    if not _is_worker():
        return
    try:
        if _asked_in != os.getpid() and _destination():
            has_rows = b'"path"' in _core.report(False)
            _core.set_exit_report(_destination() if has_rows else None)
    finally:
        _core.finish()


def _finish_at_the_end(_: object = None) -> None:
    sys.modules["multiprocessing.util"].Finalize(None, _finish, exitpriority=-100)


def _watch_for_the_end() -> None:
    util = sys.modules.get("multiprocessing.util")
    if util is not None:
        _finish_at_the_end()
        util.register_after_fork(_finish, _finish_at_the_end)  # a worker's start clears the first


def prepare() -> None:
    _watch_for_the_end()
    os.register_at_fork(after_in_child=_watch_for_the_end)
