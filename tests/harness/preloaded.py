"""Imported once by the fork server, so that each test's processes start quickly."""

import contextlib
import importlib

import genai_prices

for name in (
    "chordal.cli",
    "chordal.client",
    "chordal.orders",
    "chordal_cluster.team_file",
    "chordal_supervisor.process",
    "chordal_supervisor.deliberation",
    "chordal_worker_pool.process",
    "chordal_worker_pool.agent",
    "celery.apps.worker",
    "celery.backends.redis",
    "chordal_cluster.consumer",
    "chordal_cluster.knowledge.indexing",
    "chordal_worker_pool.built_in.files",
    "celery.app.amqp",
    "celery.app.control",
    "celery.concurrency.thread",
    "celery.events.dispatcher",
    "celery.worker.components",
    "celery.worker.control",
    "celery.worker.strategy",
    "aiohttp",
    "openai.resources.chat",
    "pydantic_ai.models.openai",
    "pydantic_ai.providers.openai",
):
    importlib.import_module(name)
with contextlib.suppress(LookupError):
    genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "none", provider_id="openai")
