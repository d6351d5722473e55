"""Source lines from a debuginfod server, which only reports may wait for."""

import ctypes.util
import http.server
import re
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from conftest import lacks

pytestmark = pytest.mark.full


class Server(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {}
        self.requests = []
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}"}


class Handler(http.server.BaseHTTPRequestHandler):
    server: Server

    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    if not ctypes.util.find_library("debuginfod"):
        lacks("libdebuginfod")
    with Server() as running:
        threading.Thread(target=running.serve_forever).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("served", ["spin", "stacks"])
def test_a_report_takes_lines_from_a_server_if_the_build_is_the_same(sprof, server, served):
    program = sprof.directory / "stripped"
    subprocess.run(["objcopy", "--strip-all", sprof.program("spin"), program], check=True)
    notes = subprocess.check_output(["readelf", "--notes", program], text=True)
    request = f"/buildid/{re.findall(r'Build ID: ([0-9a-f]+)', notes)[0]}/debuginfo"
    server.files[request] = Path(sprof.program(served)).read_bytes()

    sprof.record(program, env=server.env)
    assert not server.requests
    assert "burn.h" not in sprof.run("report", "--by-line").stdout

    report = sprof.run("report", "--by-line", env=server.env).stdout
    assert request in server.requests
    assert bool(re.search(r"\.[ch]:\d+", report)) == (served == "spin")


def test_a_server_that_never_answers_is_asked_once(sprof):
    program = sprof.directory / "stripped"
    subprocess.run(["objcopy", "--strip-all", sprof.program("spin"), program], check=True)
    sprof.record("sh", "-c", f"{program}; head -c 30M /dev/urandom | gzip >/dev/null")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        report = sprof.run("report", "--by-line", env={"DEBUGINFOD_URLS": address}).stdout
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert "stripped" in report
    assert "gzip" in report
