"""`python -m sprof` becomes the program, so signals and the exit status are its own."""

import os
import signal
import sys

from sprof._program import ProfileError, find_program

try:
    program = find_program()
except ProfileError as error:
    sys.exit(f"sprof: {error}")
# Python ignores these, and the job would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
