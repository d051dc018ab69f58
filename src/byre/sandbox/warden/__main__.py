"""Run as `python -I -S __main__.py PROGRAM ARGUMENT…`, with the policy in its environment."""

import os
import sys

sys.path.append(os.path.abspath(f"{__file__}/../../../.."))

from byre.sandbox.warden.warden import main

if __name__ == "__main__":
    main(sys.argv[1:])
