"""Imported once by the fork server: what each `chordal` process would otherwise do for itself.

A test of what a process imports must start a new interpreter instead.
"""

import asyncio
import functools
import gc
import importlib
import pkgutil
import sys

import httpcore2
import pydantic
import typer.main
from celery.app import backends

import chordal.cli
from chordal.server.console import rendering
from chordal.testing import fork_server
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers import clients
from chordal_cluster.store.redis import scripts
from chordal_schemas.team.spec import ModelSpec

PATH = [each for each in sys.path if each]
"""A child would otherwise get its test's, with the folders of teams that earlier tests loaded."""
PACKAGES = [
    *(f"chordal.{name}" for name in ("cli", "evals", "files", "local", "report", "server")),
    *("chordal.service", "chordal.views", "chordal_schemas"),
]
MODULES = (
    *("chordal.client", "anyio._backends._asyncio", "billiard.pool", "encodings.idna"),
    *("celery.app.events", "celery.worker.autoscale", "celery.worker.consumer.delayed_delivery"),
    *("chardet", "jsonschema", "openai.resources.embeddings", "typer._click.decorators"),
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
        if each.__module__.startswith(("chordal", "openai.types.chat", "pydantic_ai.models")):
            each.model_rebuild(raise_errors=False)
        _build_validators(each)


def _build_parsers(command):
    for parameter in command.params:
        parameter.get_runtime_param()
    for each in getattr(command, "commands", {}).values():
        _build_parsers(each)


def _warm_the_model_stack():
    """Nothing is sent."""
    spec = ModelSpec(name="openai-chat:unused", base_url="http://127.0.0.1/v1")
    asyncio.run(clients.warm([ResolvedModel(spec, "unused")]))


gc.disable()
_import_all()
_build_validators()
typer.main.get_command = functools.cache(typer.main.get_command)
_build_parsers(typer.main.get_command(chordal.cli.app))
httpcore2.default_ssl_context = functools.cache(httpcore2.default_ssl_context)
_warm_the_model_stack()
rendering.compile_templates()
assert all(scripts.named(name).sha for name in scripts.names())
backends.by_name("redis")  # It reads the metadata of every installed package.
# A collection in a child would write to every object, and so copy every page.
gc.freeze()
gc.enable()
