"""Makes an installed sprof need nothing but glibc: bundle.py TREE BUILD_FOLDER."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from notices import write_notices

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def needed_libraries(program: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    if "not found" in listing:
        sys.exit(f"{program} lacks libraries:\n{listing}")
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if not GLIBC.match(name)}


def set_search_path(file: Path, path: str) -> None:
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which is set for the job's sake.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", path, file], check=True)


def compiled_in_headers(build: Path) -> list[Path]:
    """One file of each library that is all headers."""
    cache = (build / "CMakeCache.txt").read_text()
    listed = re.search(r"^SPROF_HEADER_ONLY:INTERNAL=(.*)$", cache, re.MULTILINE)
    return [Path(path).resolve() for path in listed[1].split(";")] if listed else []


def main(tree: Path, build: Path) -> None:
    program = tree / "bin/sprof"
    bundled = tree / "lib/sprof/bundled"
    bundled.mkdir()
    libraries = needed_libraries(build / "bin/sprof")
    for name, source in libraries.items():
        shutil.copy(source, bundled / name)
        subprocess.run(["strip", "--strip-unneeded", bundled / name], check=True)
        set_search_path(bundled / name, "$ORIGIN")
    set_search_path(program, "$ORIGIN/../lib/sprof/bundled")
    for on_libc_alone in [*bundled.parent.glob("*.so"), *bundled.parent.glob("nvml-reader")]:
        subprocess.run(["patchelf", "--remove-rpath", on_libc_alone], check=True)

    parts = {f"lib/sprof/bundled/{name}": source for name, source in libraries.items()}
    # It has no package of its own: it is made from the system's archive, or that is linked in.
    label = next((part for part in parts if "libiberty" in part), "libiberty, in bin/sprof")
    parts[label] = Path("/usr/lib/x86_64-linux-gnu/libiberty.a")
    parts |= {f"{header.name}, compiled in": header for header in compiled_in_headers(build)}
    write_notices(tree / "share/doc/sprof-profiler", parts)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
