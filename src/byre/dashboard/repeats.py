"""Which key events are repeats. The dashboard sees each key first, and a dialog may get it some time later."""

from weakref import WeakSet

from textual import events

REPEATED: WeakSet[events.Key] = WeakSet()
TOO_SOON = "nothing was done: that key came twice. Look, then press it again"
