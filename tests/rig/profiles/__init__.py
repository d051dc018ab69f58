"""One module for each built-in agent, which says how to run the real one against the scripted model.

`furnish(world)` writes its settings and returns its variables.
"""

import importlib
import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def of(agent):
    return importlib.import_module(f"{__name__}.{agent}")
