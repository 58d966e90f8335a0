"""Reads files, frames and arrays into clean columns. Nothing here depends on a survey's type."""
