"""Keep some threads idle for some seconds: idle_threads.py THREADS SECONDS."""

import sys
import threading
import time

for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
time.sleep(float(sys.argv[2]))
