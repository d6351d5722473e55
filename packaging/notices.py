"""Gathers the licences of other people's code from the conda or Debian packages that held it."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")

INTRODUCTION = """\
sprof is under the MIT licence, in LICENSE. It comes with the work of others, listed below. Their
notices and licences are in the folder licenses.

libdw and libelf (elfutils) are used under the GNU Lesser General Public License, version 3, and
parts of libiberty under version 2 or later. Each file in lib/sprof/bundled is an ordinary shared
library, changed only in its search path and by stripping. To use your own build of one, put it
there under the same name. Whoever passes this package on must keep the source of those libraries
available; each entry says where it is.
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    source: str
    texts: tuple[Path, ...]


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def conda_package(file: Path) -> Package | None:
    for prefix in file.parents:
        for path in prefix.glob("conda-meta/*.json"):
            record = json.loads(path.read_text())
            if str(file.relative_to(prefix)) not in record["files"]:
                continue
            info = Path(record["extracted_package_dir"]) / "info"
            texts = [text for text in info.glob("licenses/**/*") if text.is_file()]
            texts += [prefix / name for name in record["files"] if "share/licenses/" in name]
            # The LGPL and GCC's exception only add to the GPL.
            if "GPL-3" in record["license"]:
                texts.append(COMMON_LICENCES / "GPL-3")
            source = f"named, with any patches, by the recipe in {record['url']}"
            return Package(record["name"], record["version"], source, tuple(texts))
    return None


def debian_package(file: Path) -> Package | None:
    # dpkg may know a file in /usr/lib by its older name in /lib.
    owners = output_of("dpkg-query", "--search", str(file), str(file).removeprefix("/usr"))
    if not owners:
        return None
    name = owners.split(":")[0]
    fields = "${source:Package} ${source:Version}\n"
    source, version = output_of("dpkg-query", "--show", "-f", fields, name).split()[:2]
    notice = Path("/usr/share/doc") / name / "copyright"
    if not notice.exists():
        return Package(source, version, "", ())
    cited = set(re.findall(r"common-licenses/([\w.-]*\w)", notice.read_text(errors="replace")))
    texts = [notice, *(text for text in COMMON_LICENCES.iterdir() if text.name in cited)]
    return Package(source, version, f"apt-get source {source}={version}", tuple(texts))


def write_notices(folder: Path, parts: dict[str, Path]) -> None:
    """`parts` gives, for each thing that is shipped, the file that it came from."""
    packages: dict[Package, list[str]] = {}
    for part, file in sorted(parts.items()):
        package = conda_package(file) or debian_package(file)
        if package is None or not package.texts:
            sys.exit(f"{file} cannot be shipped, as no licence was found. Reinstall its package.")
        packages.setdefault(package, []).append(part)

    entries = [INTRODUCTION]
    for package, shipped in packages.items():
        texts = folder / "licenses" / package.name
        texts.mkdir(parents=True, exist_ok=True)
        for text in package.texts:
            shutil.copyfile(text, texts / text.name)
        entries.append(
            f"{package.name} {package.version}\n  Parts: {'; '.join(shipped)}\n"
            f"  Licence: licenses/{package.name}\n  Source: {package.source}\n"
        )
    (folder / "NOTICES").write_text("\n".join(entries))
