"""Compares a library's ABI with a baseline, using libabigail.

New functions under a new symbol version, new enumerators, and new fields past the end of a struct
that opens with `size` are allowed. They are cut from the library's description, and what is left
must equal the baseline.
(libabigail's own rule for growing structs also hides changes to their old fields.)
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# Public types only, and nothing of the machine that built them.
ABIDW = [
    "abidw",
    "--drop-private-types",
    "--drop-undefined-syms",
    "--exported-interfaces-only",
    "--no-comp-dir-path",
    "--no-corpus-path",
    "--no-elf-needed",
    "--no-parameter-names",
    "--no-show-locs",
    "--short-locs",
    "--type-id-style",
    "hash",
]


def describe(library: Path, headers: Path) -> str:
    command = [*ABIDW, "--headers-dir", str(headers), str(library)]
    description = subprocess.check_output(command, text=True)
    if "<function-decl" not in description:
        sys.exit(f"{library} has no debug information, so its types cannot be checked")
    # Only the same release's own module calls what is private.
    private = r" *<(elf-symbol|function-decl) [^>]*GPUTIME_PRIVATE[^>]*?(/>|>.*?</function-decl>)\n"
    description = re.sub(private, "", description, flags=re.DOTALL)
    # What is inside a FILE is the C library's own business, and differs between its releases.
    return re.sub(
        r"(<class-decl name='_IO_FILE') [^>]*( id='\w+')>.*?</class-decl>",
        r"\1 is-struct='yes' is-declaration-only='yes'\2/>",
        description,
        flags=re.DOTALL,
    )


def cut_new_fields(old: Element, new: Element) -> None:
    sizes = {
        struct.get("name"): int(struct.attrib["size-in-bits"])
        for struct in old.iter("class-decl")
        if struct.find("data-member[@layout-offset-in-bits='0']/var-decl[@name='size']") is not None
    }
    for struct in new.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if size is not None and int(struct.get("size-in-bits", 0)) > size:
            struct.set("size-in-bits", str(size))
            for member in struct.findall("data-member"):
                if int(member.attrib["layout-offset-in-bits"]) >= size:
                    struct.remove(member)


def cut_new_enumerators(old: Element, new: Element) -> None:
    known = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enum in new.iter("enum-decl"):
        for enumerator in enum.findall("enumerator"):
            if enumerator.get("name") not in known:
                enum.remove(enumerator)


def added_to_released_versions(old: Element, new: Element) -> list[str]:
    """The loader would let a program that needs one of these start on the old library."""
    known = {symbol.get("name") for symbol in old.iter("elf-symbol")}
    released = {symbol.get("version") for symbol in old.iter("elf-symbol")} - {None}
    return [
        symbol.attrib["name"]
        for symbol in new.iter("elf-symbol")
        if symbol.get("name") not in known and symbol.get("version") in released
    ]


def is_compatible(baseline: Path, description: str) -> bool:
    old, new = ElementTree.parse(baseline).getroot(), ElementTree.fromstring(description)
    if names := added_to_released_versions(old, new):
        print("These are new, so they belong in a new node of the version script:", *names)
        return False
    cut_new_fields(old, new)
    cut_new_enumerators(old, new)
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as cut:
        cut.write(ElementTree.tostring(new, encoding="unicode"))
        cut.flush()
        command = ["abidiff", "--no-added-syms", "--harmless", str(baseline), cut.name]
        return subprocess.run(command, check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="write a new baseline instead")
    for name in ("library", "headers", "baseline"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()

    description = describe(arguments.library, arguments.headers)
    if arguments.write and arguments.baseline.exists():
        sys.exit(f"{arguments.baseline} has been released, and never changes")
    elif arguments.write:
        arguments.baseline.write_text(description)
        print(f"Wrote {arguments.baseline}")
    elif is_compatible(arguments.baseline, description):
        print(f"Compatible with {arguments.baseline}")
    else:
        sys.exit(f"This change breaks programs built against {arguments.baseline}")


if __name__ == "__main__":
    main()
