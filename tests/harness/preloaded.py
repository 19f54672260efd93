"""Imported once by the fork server: what each `chordal` process would otherwise do for itself.

Tests of what a process imports, and of how it starts, run the installed command instead.
"""

import functools
import gc
import importlib
import pkgutil
import sys

import pydantic
import typer.main

from chordal.testing import fork_server

PACKAGES = ("chordal_schemas", "chordal.cli", "chordal.service", "chordal.views", "chordal.local")
MODULES = (
    *("chordal.client", "anyio._backends._asyncio", "billiard.pool", "billiard.dummy"),
    *("celery.app.events", "celery.worker.autoscale", "celery.worker.consumer.delayed_delivery"),
    *("encodings.idna", "openai.resources.chat.chat"),
    "pytest",  # Each child runs the imports of its parent's main module.
)


def _import_all():
    fork_server.preload()
    for name in MODULES:
        importlib.import_module(name)
    for name in PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


def _build_validators(model=pydantic.BaseModel):
    for each in model.__subclasses__():
        if each.__module__.startswith("chordal"):
            each.model_rebuild(raise_errors=False)
        _build_validators(each)


def _parse_commands_once():
    typer.main.get_command = functools.cache(typer.main.get_command)
    typer.main.get_command(sys.modules["chordal.cli"].app)


def _scan_packages_once():
    from celery.app import backends

    backends.by_name("redis")


gc.disable()
_import_all()
_build_validators()
_parse_commands_once()
_scan_packages_once()
# A collection in a child would write to every object, and so copy every page.
gc.freeze()
gc.enable()
