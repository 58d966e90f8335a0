"""Prints the tables of docs/performance.md. Name sections to run only those."""

import interfaces
import studies
from common import run

if __name__ == "__main__":
    run((*studies.SECTIONS, *interfaces.SECTIONS))
