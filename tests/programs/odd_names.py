"""Spends CPU time and waits under names that could break a format, in two threads and a region."""

import sys
import threading
import time

import sprof

NAMES = [
    "semi;colon",
    "new\nline",
    "rank 3",
    "quo\"te'\\",
    "</script><img src=x onerror=alert(1)>",
    "]]><svg onload=alert(1)>{{json}}",
    "\x1b[2Jescape",
    "=SUM(A1)",
    "__proto__",
    "not\udcffutf8\uffff",
]


# By CPU time, as the machine's speed varies. Asking for it often would let a busy scheduler switch
# between ticks, and then samples come in lumps.
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(500):
            sum(range(1000))


def call_as(name, seconds):
    def named():
        burn(seconds)

    names = {"co_name": name, "co_filename": name + ".py"}
    if sys.version_info >= (3, 11):
        names["co_qualname"] = name
    named.__code__ = named.__code__.replace(**names)
    named()


def first_half():
    for name in NAMES:
        call_as(name, 0.05)


def second_half():
    with sprof.region('</script>"eval"'):
        burn(0.3)


def in_thread():
    with open("/proc/thread-self/comm", "wb") as name:
        name.write(b'<b>"\xff\x1b')
    burn(0.1)


first_half()
time.sleep(0.5)
second_half()
helper = threading.Thread(target=in_thread)
helper.start()
helper.join()
