#!/usr/bin/env python3
"""Run one job on one peer: peer.py PEER JOB OUTPUT [ARGUMENT]...

PEER is a module of race/peers, and JOB is one of its JOBS. A race's
arguments are its inputs.
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    peer, job, *paths = sys.argv[1:]
    import_module(f"race.peers.{peer}").JOBS[job](*paths)
