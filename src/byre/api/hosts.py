"""The operations on other machines."""

from byre.api.operation import Operation

TABLE: list[Operation] = []
