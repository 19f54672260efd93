"""Imported once by the fork server, so that each test's processes start quickly."""

import importlib

from chordal.testing import fork_server

fork_server.preload()
for name in ("chordal.cli", "chordal.client", "chordal.service.new_jobs.submit"):
    importlib.import_module(name)
