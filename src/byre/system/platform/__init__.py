"""All that differs between operating systems, behind one interface: `PLATFORM`.

Every command and every keeper imports this package, so its modules import anything slow only where it is used.
"""

import os
import sys

from byre.system.platform.portable import Platform

# Set to "portable", it makes Linux run the code that macOS shares, so that the tests can exercise it.
VARIABLE = "BYRE_PLATFORM"

PLATFORM: Platform
if sys.platform == "darwin":
    from byre.system.platform.macos import MacOS

    PLATFORM = MacOS()
else:
    from byre.system.platform.linux import Linux, PortableLinux

    PLATFORM = PortableLinux() if os.environ.get(VARIABLE) == "portable" else Linux()
