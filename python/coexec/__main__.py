"""`python -m coexec` runs the command."""

import os
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # Python ignores these, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("coexec"), ["coexec", *sys.argv[1:]])
