"""Where the package keeps the library, its headers and the command."""

import os

PREFIX = os.path.dirname(os.path.abspath(__file__))
COMMAND = os.path.join(PREFIX, "bin", "gputime")


def get_prefix() -> str:
    """The folder that holds `include` and `lib`, for CMAKE_PREFIX_PATH."""
    return PREFIX


def get_include() -> str:
    """The folder to give a compiler for <gputime/gputime.h>."""
    return os.path.join(PREFIX, "include")
