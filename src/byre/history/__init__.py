"""Past conversations: indexing them, searching them, and resuming one as a session.

The index is an SQLite FTS5 database of its own. A search first asks what has changed: inotify on Linux, and elsewhere
each file's size and time. A thread indexes up to 512 KiB in 32 files, and a process at low priority anything more. Text
and position are committed together, so that process can be killed at any instant. No transcript is ever written to.

Limits:

- Of a line over 4 MiB, each string is read up to 1 MiB. If that still leaves 4 MiB, the line counts as damaged.
- A rewrite in place is missed if it makes the file longer and keeps the first and last 4 KiB of what was indexed.
- A transcript whose path is not UTF-8 is left out, and so is one that is a single document of over 64 MiB.
"""
