"""Usage: python3 -m ci.check_ptx BUILD

Assembles every piece of PTX that the build's C and C++ objects hold as text. Otherwise only a real
driver would ever parse it. Each piece must be one string that is a whole module.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ci.compile_commands import compilations

TEXT = re.compile(rb"[\t\n -~]{16,}")
# A module's head or a function's, so that a fragment is found too, and refused.
PTX = re.compile(rb"\.version\s+(\d|%)|\.(entry|func)\s+\w+\s*\(")


def pieces_in(object_file: Path) -> list[bytes]:
    pieces = [text for text in TEXT.findall(object_file.read_bytes()) if PTX.search(text)]
    # The data before an array may happen to be printable.
    return [piece[max(0, piece.find(b".version")) :] for piece in pieces]


def assembles(piece: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "embedded.ptx").write_bytes(piece)
        command = ["ptxas", "--warning-as-error", "embedded.ptx"]
        return subprocess.run(command, cwd=folder, check=False).returncode == 0


def main(build: Path) -> None:
    holders = {
        piece: compiled.source
        for compiled in compilations(build)
        if compiled.source.suffix != ".cu" and compiled.object.exists()
        for piece in pieces_in(compiled.object)
    }
    if not holders:
        sys.exit(f"No PTX was found in {build}")
    broken = [source for piece, source in holders.items() if not assembles(piece)]
    if broken:
        sys.exit("\n".join(f"The PTX in {source} does not assemble" for source in broken))
    print("Assembled the PTX in", *(os.path.relpath(source) for source in holders.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
