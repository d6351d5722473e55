"""Spends 0.15 s in zlib.compress, which builds with profile-guided optimisation split in two."""

import os
import time
import zlib

data = os.urandom(50_000)
end = time.thread_time() + 0.15
while time.thread_time() < end:
    zlib.compress(data)
