"""Prints the tables of docs/performance.md. Name sections to run only those."""

import batches
import interfaces
import studies
from common import run

if __name__ == "__main__":
    run((*studies.SECTIONS, *batches.SECTIONS, *interfaces.SECTIONS))
