"""A timer of one's own, outside the report."""

from __future__ import annotations

from . import _core
from ._errors import MisuseError, warn
from ._record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import Measure


class Stats(Record):
    """Every closed region is in count, pending or dropped. Times are 0 while count is."""

    count: int
    pending: int
    dropped: int
    drops: dict[str, int]
    uncounted: int = 0
    total_ns: int
    mean_ns: float = 0
    stddev_ns: float = 0
    min_ns: int
    p50_ns: int
    p90_ns: int
    p99_ns: int
    max_ns: int
    first_ns: int = 0
    work: float = 0
    work_unit: str = ""
    work_per_second: float = 0


class Timer:
    """Times with blocks, or from start() to stop(), on one thread at a time.

    stream and measure are as for region(). It keeps its last `keep` samples.
    """

    def __init__(
        self,
        stream: object = None,
        *,
        measure: Measure | None = None,
        name: str = "",
        keep: int = 0,
    ) -> None:
        if keep < 0:
            raise MisuseError("keep cannot be negative")
        self._timer = _core.Timer(name, keep)
        self._stream, self._measure, self._keep = stream, measure, keep

    def start(self, stream: object = None) -> None:
        """Opens a region, on this stream or else the timer's own."""
        self._timer.start(self._stream if stream is None else stream, self._measure)

    def stop(self) -> None:
        """Closes the region. It does not wait."""
        self._timer.stop()

    def __enter__(self) -> Timer:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def add_work(self, amount: float, unit: str) -> None:
        """Adds to the open region's work, which gives a rate."""
        self._timer.add_work(amount, unit)

    def add_event(self, event: object) -> None:
        """Counts a PyOpenCL event in the open busy region."""
        self._timer.add_event(event)

    def wait(self, timeout_ms: float | None = None) -> bool:
        """Waits for the regions closed so far. False if the time ran out; 0 only polls."""
        return self._timer.wait(timeout_ms)

    def total_ms(self) -> float:
        """Waits, and gives the total of the measured regions. Warns if any was lost."""
        self.wait()
        stats = self.stats()
        if stats.dropped > stats.drops.get("empty", 0):
            warn(str(self), 2)
        return stats.total_ns / 1e6

    def last_ms(self) -> float:
        """Waits, and gives the last region's time. Raises the cause if it was lost."""
        self.wait()
        return self._timer.last_ms()

    def stats(self) -> Stats:
        """What has finished so far. It does not wait."""
        return Stats(**self._timer.stats(False))

    def take(self) -> Stats:
        """The same, and clears it. Regions in flight go to the next one."""
        return Stats(**self._timer.stats(True))

    def samples_ns(self) -> list[int | None]:
        """The kept samples, oldest first. None stands for one that is pending or dropped."""
        return self._timer.samples(self._keep)

    def reset(self) -> None:
        """Discards all results, and the open region."""
        self._timer.reset()

    def __repr__(self) -> str:
        return str(self._timer).rstrip()
