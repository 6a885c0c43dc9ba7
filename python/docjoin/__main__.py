"""The `docjoin` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's handler would only take effect once the program had returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.run_program(sys.executable, ["docjoin", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
