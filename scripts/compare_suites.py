"""Runs suites of CPython's `test` package plainly and under each source, and compares each test."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

SUITES = [
    "test_signal",
    "test_faulthandler",
    "test_threading",
    "test_threadsignals",
    "test_subprocess",
    "test_os",
    "test_posix",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
    "test_asyncio",
]
SOURCES = ["perf", "timer"]
HIGHEST_RATE = "10000"
Results = dict[str, str]


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def run_suite(prefix: list[str], python: str, suite: str, directory: Path) -> Results:
    """No resource is enabled, so the tests stay off the network."""
    directory.mkdir()
    command = [python, "-m", "test", "-v", "--timeout", "1200", "--junit-xml", "tests.xml", suite]
    with (directory / "log").open("w") as log:
        status = subprocess.call(
            prefix + command, cwd=directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    report = directory / "tests.xml"
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    results = {case.attrib["name"]: outcome(case) for case in cases if "name" in case.attrib}
    return results | {"the run": f"exited {status}"}


def compare(sprof: str, python: str, suite: str, root: Path) -> bool:
    prefixes: dict[str, list[str]] = {"plain": []}
    for source in SOURCES:
        prefixes[source] = [sprof, "record", "-F", HIGHEST_RATE, "--source", source, "--"]
    # The suites sleep much more than they compute.
    with ThreadPoolExecutor(len(prefixes)) as pool:
        runs = {
            name: pool.submit(run_suite, prefix, python, suite, root / f"{suite}-{name}")
            for name, prefix in prefixes.items()
        }
    plain = runs["plain"].result()
    counts = Counter(plain.values())
    print(f"{suite}: " + ", ".join(f"{counts[k]} {k}" for k in ("passed", "failed", "skipped")))
    alike = counts["passed"] > 0
    for source in SOURCES:
        results = runs[source].result()
        for test in sorted(plain.keys() | results.keys()):
            before, after = plain.get(test, "not run"), results.get(test, "not run")
            if before != after:
                print(f"  {test}: {before}, but with --source {source} {after}")
                alike = False
    sys.stdout.flush()
    return alike


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-cpython", description=__doc__)
    parser.add_argument("--python", default="/usr/bin/python3", help="one with its `test` package")
    parser.add_argument("--sprof", type=Path, default=Path("build/bin/sprof"))
    parser.add_argument("suites", nargs="*", default=SUITES, metavar="SUITE")
    options = parser.parse_args()
    if not options.sprof.exists():
        parser.error(f"there is no {options.sprof}. Build it with scripts/demo.")
    root = Path(tempfile.mkdtemp(prefix="sprof-cpython-"))
    print(f"Logs and recordings go to {root}", flush=True)
    sprof = str(options.sprof.resolve())
    verdicts = [compare(sprof, options.python, suite, root) for suite in options.suites]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
