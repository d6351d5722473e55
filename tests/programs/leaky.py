"""Spreads the tokens that it is given over all that a profile names."""

import os
import subprocess
import sys
import threading
import time

import sprof


def spin(**unused):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


def main():
    token, word = os.environ["SERVICE_TOKEN"], sys.argv[3]
    busy = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    subprocess.run(["sh", "-c", busy, "child", "--password", "PLANTED-child", token], check=True)
    subprocess.run(["sh", "-c", f"API_KEY=PLANTED-shell; {busy}", word], check=True)
    url = sys.argv[-1]
    thread = threading.Thread(target=spin, name=f"get {url}")
    thread.start()
    thread.join()
    with sprof.region(f"upload {token}"):
        exec(compile("spin()", url, "exec"))
    spin(password="PLANTED-source")


main()
