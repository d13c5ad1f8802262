"""One HTML page that shows what Pondwatch would have done on a recording."""

from sim.report.page import write_report

__all__ = ["write_report"]
