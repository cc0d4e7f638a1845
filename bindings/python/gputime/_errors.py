"""The exceptions. Each carries the library's own message."""


class Error(Exception):
    """What all of gputime's exceptions derive from."""


class MisuseError(Error, ValueError):
    """A wrong argument, a call out of order, or one past a documented limit."""


class UnavailableError(Error):
    """The driver, the device or CUPTI cannot be used, or cannot measure this."""


class DeviceError(Error):
    """The driver or the device reported a failure, or did not answer in time."""


class NoResultError(Error, LookupError):
    """There is no such measurement."""


class ReportError(Error, OSError):
    """A report or a trace could not be read or written."""


class GputimeWarning(RuntimeWarning):
    """Something is not measured, or may be counted twice."""


for _kind in (Error, *Error.__subclasses__(), GputimeWarning):
    _kind.__module__ = "gputime"

# By gputime_status.
_KINDS: dict[int, type[Exception]] = {
    1: DeviceError,
    -4: UnavailableError,
    -5: UnavailableError,
    -6: UnavailableError,
    -7: DeviceError,
    -9: MemoryError,
    -10: NoResultError,
    -11: ReportError,
}


def warn(message: str, stack_level: int) -> None:
    import warnings

    warnings.warn(message, GputimeWarning, stacklevel=stack_level + 1)


def error_of(status: int, message: str) -> Exception:
    return _KINDS.get(status, MisuseError)(message)
