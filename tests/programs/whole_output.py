"""Moves data by calls that return short if they are interrupted, and never looks at a result in
order to go on, as `python -u` does not.

    whole_output.py [--after-input] MEGABYTES [WAY...]

Prints `whole`, or else the ways that lost something. `losses()` does the same for an importer.
"""

import ctypes
import os
import pty
import random
import socket
import sys
import tempfile
import termios
import tty
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

SIZE = 1_000_000
BLOCK = random.Random(0).getrandbits(8 * SIZE).to_bytes(SIZE, "little")
PARTS = [BLOCK[:7], b"", BLOCK[7:400_001], BLOCK[400_001:900_000], BLOCK[900_000:]]


def local_sockets():
    return [end.detach() for end in socket.socketpair()]


def tcp_sockets():
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        return server.accept()[0].detach(), client.detach()


def terminal():
    master, slave = pty.openpty()
    tty.setraw(slave)
    return master, slave


def on_socket(call):
    def on_descriptor(fd):
        end = socket.socket(fileno=fd)
        try:
            return call(end)
        finally:
            end.detach()

    return on_descriptor


def checksum_until_end(fd):
    checksum = 0
    with open(fd, "rb", buffering=0) as reader:
        try:
            while data := reader.read(65536):
                checksum = zlib.crc32(data, checksum)
        except OSError:  # The end of a terminal.
            pass
    return checksum


def sends(connect, send, blocks):
    reader, writer = connect()
    with ThreadPoolExecutor() as pool:
        received = pool.submit(checksum_until_end, reader)
        sizes = {send(writer) for _ in range(blocks)}
        os.close(writer)
        expected = 0
        for _ in range(blocks):
            expected = zlib.crc32(BLOCK, expected)
        return sizes == {SIZE} and received.result() == expected


def sends_file(blocks):
    with tempfile.TemporaryFile() as file:
        file.write(BLOCK)
        file.flush()
        return sends(local_sockets, lambda fd: os.sendfile(fd, file.fileno(), 0, SIZE), blocks)


def write_until_closed(fd, piece):
    with open(fd, "wb", buffering=0) as writer:
        try:
            while True:
                rest = memoryview(BLOCK)
                while rest:
                    rest = rest[writer.write(rest[:piece]) :]
        except OSError:
            pass


def receives(connect, receive, blocks):
    reader, writer = connect()
    with ThreadPoolExecutor() as pool:
        pool.submit(write_until_closed, writer, 20_000)
        whole = all(receive(reader) == BLOCK for _ in range(blocks))
        os.close(reader)
        return whole


def receive_in_parts(end):
    parts = [bytearray(len(part)) for part in PARTS]
    size = end.recvmsg_into(parts, 0, socket.MSG_WAITALL)[0]
    return b"".join(parts)[:size]


def reads_terminal(blocks):
    """Each read waits for `least` bytes, which is as many as the kernel takes at a time."""
    least, reads = 64, 10 * blocks
    master, slave = terminal()
    settings = termios.tcgetattr(slave)
    settings[6][termios.VMIN] = least
    termios.tcsetattr(slave, termios.TCSANOW, settings)
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: [os.write(master, b"x") for _ in range(least * reads)])
        sizes = [len(os.read(slave, least)) for _ in range(reads)]
        os.set_blocking(master, False)
    os.close(slave)
    os.close(master)
    return set(sizes) == {least}


def reads_device(path, read, blocks):
    with open(path, "rb", buffering=0) as device:
        return all(read(device.fileno()) == SIZE for _ in range(blocks))


def gets_random(blocks):
    getrandom, buffer = ctypes.CDLL(None).getrandom, ctypes.create_string_buffer(SIZE)
    return all(getrandom(buffer, ctypes.c_size_t(SIZE), 0) == SIZE for _ in range(blocks))


def a_part_of(way, divisor):
    return lambda blocks: way(max(1, blocks // divisor))


def write(fd):
    return os.write(fd, BLOCK)


def read_in_parts(fd):
    return os.readv(fd, [bytearray(len(part)) for part in PARTS])


WAYS = {
    "write-pipe": partial(sends, os.pipe, write),
    "writev-pipe": partial(sends, os.pipe, lambda fd: os.writev(fd, PARTS)),
    "write-socket": partial(sends, local_sockets, write),
    "send-tcp": partial(sends, tcp_sockets, on_socket(lambda end: end.send(BLOCK))),
    "sendmsg": partial(sends, local_sockets, on_socket(lambda end: end.sendmsg(PARTS))),
    "sendfile": sends_file,
    "recv-tcp": partial(
        receives, tcp_sockets, on_socket(lambda end: end.recv(SIZE, socket.MSG_WAITALL))
    ),
    "recvmsg": partial(receives, local_sockets, on_socket(receive_in_parts)),
    "read-zero": partial(reads_device, "/dev/zero", lambda fd: len(os.read(fd, SIZE))),
    "readv-random": a_part_of(partial(reads_device, "/dev/urandom", read_in_parts), 5),
    "getrandom": a_part_of(gets_random, 5),
    "write-pty": a_part_of(partial(sends, terminal, write), 10),
    "read-pty": reads_terminal,
}


def losses(megabytes, ways=()):
    return [way for way in ways or WAYS if not WAYS[way](megabytes)]


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if arguments[0] == "--after-input":
        print("ready", flush=True)
        input()
        del arguments[0]
    print(" ".join(losses(int(arguments[0]), arguments[1:])) or "whole")
