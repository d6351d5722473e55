"""Threads that wait for known reasons and known times."""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time

SECONDS = 0.4


def later(action):
    threading.Timer(SECONDS, action).start()


def on_pipe():
    reader, writer = os.pipe()
    later(lambda: os.write(writer, b"x"))
    os.read(reader, 1)


def on_socket():
    ours, theirs = socket.socketpair()
    later(lambda: theirs.send(b"x"))
    ours.recv(1)


def on_polled_socket():
    ours, theirs = socket.socketpair()
    with select.epoll() as poller:
        poller.register(ours, select.EPOLLIN)
        poller.poll(SECONDS)
    theirs.close()


def on_file():
    os.mkfifo("fifo")
    later(lambda: os.close(os.open("fifo", os.O_WRONLY)))
    os.close(os.open("fifo", os.O_RDONLY))


def on_sleep():
    time.sleep(SECONDS)


def on_lock():
    lock = threading.Lock()
    lock.acquire()
    later(lock.release)
    lock.acquire()


def on_child():
    subprocess.run(["sleep", str(SECONDS)], check=True)


def on_stop():
    subprocess.Popen(["sh", "-c", f"sleep {SECONDS}; kill -CONT {os.getpid()}"])
    os.kill(os.getpid(), signal.SIGSTOP)


def reasons():
    truth = {}
    for name, function in list(globals().items()):
        if name.startswith("on_"):
            start = time.perf_counter()
            function()
            truth[name] = time.perf_counter() - start
    print(json.dumps(truth))


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(3000))


def lifetimes():
    truth = {}

    def live(work, rest):
        start = time.perf_counter()
        while time.perf_counter() - start < 3:
            spin(work)
            time.sleep(rest)
        truth[threading.get_native_id()] = time.perf_counter() - start

    habits = [(0.2, 0), (0.001, 0.003), (0, 1.5), (0.05, 0.05)]
    threads = [threading.Thread(target=live, args=habit) for habit in habits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(json.dumps(truth))


def hog():
    ctypes.PyDLL(None).usleep(600000)  # Sleeps without releasing the GIL.
    spin(1)


def starved(done):
    while not done.is_set():
        time.sleep(0.0001)


def contention():
    done = threading.Event()
    threading.Thread(target=starved, args=[done]).start()
    hog()
    done.set()


def idle_pool():
    for _ in range(20):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    on_sleep()
    spin(0.3)


def at_barrier():
    sys.stdin.read()


def stuck():
    while True:
        sum(range(3000))


def rank():
    print("ready", flush=True)
    (stuck if os.environ["RANK"] == "2" else at_barrier)()


def launcher():
    command = [sys.executable, __file__, "rank"]
    ranks = [subprocess.Popen(command, env={**os.environ, "RANK": str(i)}) for i in range(4)]
    sys.stdin.read()
    for process in ranks:
        process.kill()


def before_attach():
    spin(0.01)
    time.sleep(0.01)


def after_attach():
    spin(0.6)


def target():
    """Works and sleeps until told on stdin to start a child, and then to end."""
    print("ready", os.getpid(), flush=True)
    while not select.select([0], [], [], 0)[0]:
        before_attach()
    if sys.stdin.readline() == "child\n":
        subprocess.run([sys.executable, __file__, "after_attach"], check=True)
    print("finished")


globals()[sys.argv[1]]()
