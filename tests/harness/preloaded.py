"""Imported once by the fork server, so that each test's processes start quickly."""

import contextlib
import importlib

import genai_prices

for name in (
    "chordal.cli",
    "chordal.client",
    "chordal.service.submit",
    "chordal_cluster.team.team_file",
    "chordal_supervisor.tasks",
    "chordal_supervisor.model.loop",
    "chordal_worker_pool.tasks",
    "chordal_worker_pool.agent.loop",
    "celery.apps.worker",
    "celery.backends.redis",
    "chordal_cluster.queue.consumer",
    "chordal_cluster.search.indexing",
    "chordal_worker_pool.tools.read_write_edit",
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
