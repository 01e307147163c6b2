"""What is compared, and the targets that Ringcast is held to. Each family of rows has a module."""

from . import administration, clients, cost, failover, latency, multicast, queues, quotes, storage
from .row import RINGCAST, Row, Target

__all__ = ["RINGCAST", "ROWS", "Row", "Target"]

_FAMILIES = (quotes, latency, multicast, cost, queues, administration, clients, storage, failover)
ROWS: dict[str, Row] = {row.name: row for family in _FAMILIES for row in family.ROWS}
