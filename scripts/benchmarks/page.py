"""How large the HTML page of a very long recording is, and how soon it can be used."""

import contextlib
import json
import math
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from benchmarks.bench import PYTHON, Bench, print_table

SAMPLES = 3_000_000
OPENINGS = 5

# Times count from the start of navigation, and each ends when a frame has been painted.
STOPWATCH = """<script>
(async () => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (!window.app) await painted();
  await painted();
  const openMs = performance.now();
  const range = [app.data.sliceCount >> 2, app.data.sliceCount];
  const times = [];
  for (const change of [{ metric: "wall" }, { range }, { search: "mm" }, { invert: true }]) {
    const start = performance.now();
    app.update(change);
    await painted();
    times.push(performance.now() - start);
  }
  const merged = app.data.merged.join(" ");
  console.log(`<<${JSON.stringify({ openMs, changeMs: Math.max(...times), merged })}>>`);
})();
</script>"""


def open_in_chromium(page: Path) -> Any:
    timed = page.with_name("timed.html")
    timed.write_text(page.read_text() + STOPWATCH)
    launcher = page.with_name("launcher.html")
    # The browser's own start is not the page's.
    launcher.write_text(f'<meta http-equiv="refresh" content="3; url={timed.name}">')
    command = [
        *("timeout", "120", "chromium", "--headless=new", "--no-sandbox", "--disable-gpu"),
        *("--enable-logging=stderr", "--window-size=1366,768"),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={page.with_name('chromium')}",
        launcher.as_uri(),
    ]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as browser:
        try:
            for line in browser.stderr or ():
                if match := re.search("<<(.*)>>", line):
                    return json.loads(match[1])
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)
    raise RuntimeError("the page did not open")


def measure_recording(bench: Bench, name: str, least_samples: int = SAMPLES) -> list[object]:
    """Copies of sprof.data stand for the ranks of a job."""
    samples = bench.info()["samples"]
    copies = math.ceil(least_samples / samples)
    page = bench.directory / "page.html"
    recording = bench.copies(copies)
    start = time.perf_counter()
    with bench.start(bench.sprof, "report", recording, "-o", page) as report:
        _, status, usage = os.wait4(report.pid, 0)
    if status != 0:
        raise RuntimeError("the report failed")
    written = f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss // 1024} MiB"
    results = [open_in_chromium(page) for _ in range(OPENINGS)]
    open_ms, change_ms = (
        statistics.median(result[key] for result in results) for key in ("openMs", "changeMs")
    )
    return [
        f"{name}: {copies} x {samples} samples",
        written,
        f"{page.stat().st_size / 1e6:.1f} MB",
        f"{open_ms / 1e3:.2f} s",
        f"{change_ms / 1e3:.2f} s",
        results[0]["merged"] or "nothing",
    ]


def measure(bench: Bench) -> None:
    record = bench.record("-F", 999)
    bench.run(*record, bench.torch_python, bench.workload("rssm_train"), "--steps", 100)
    rows = [measure_recording(bench, "rssm_train.py")]
    # Copies would add no stacks, and it is their number that fills the page here.
    bench.run(*record, PYTHON, bench.workload("random_stacks"), "--seconds", 10)
    rows.append(measure_recording(bench, "random_stacks.py", least_samples=1))
    print_table(
        f"The HTML page; medians of {OPENINGS} openings in headless Chromium",
        ["Recording", "Writing", "Size", "Usable after", "Slowest change", "Merged"],
        rows,
    )
