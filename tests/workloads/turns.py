"""Lets the benchmark say when a job measures, so that two jobs can alternate on one core."""

import json
import os
import socket
import sys


def pin_to_one_core():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def take_turns(measure):
    """Answers each line on the Unix socket in argv[1] with a result of `measure`."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        for _ in connection.makefile():
            connection.sendall(f"{json.dumps(measure())}\n".encode())
