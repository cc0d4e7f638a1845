"""What CMake's compile_commands.json says about a build tree."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Compilation:
    source: Path
    object: Path
    folder: Path
    command: list[str]  # without the source and the object


def compilations(build: Path) -> list[Compilation]:
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        folder, words = Path(entry["directory"]), shlex.split(entry["command"])
        output = words.pop(words.index("-o") + 1)
        command = [word for word in words if word not in ("-o", "-c", entry["file"])]
        found.append(Compilation(Path(entry["file"]).resolve(), folder / output, folder, command))
    return found
