"""The gputime command."""

import os
import signal
import sys

from ._paths import COMMAND


def main() -> None:
    # Python ignores these, and the program of a `gputime run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, ["gputime", *sys.argv[1:]])


if __name__ == "__main__":
    main()
