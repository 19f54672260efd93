"""Puts the server's faces together behind one guard."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from chordal.server import errors, health, mcp, origins
from chordal.server.api import accounts, job_files, jobs, requests, team
from chordal.server.api.parameters import check_page_query, check_query
from chordal.server.bodies import Bodies
from chordal.server.console import chat, money, rendering, sign_in
from chordal.server.console import cluster as cluster_page
from chordal.server.console.inbox import queue, review
from chordal.server.console.jobs import fork, listing, tabs
from chordal.server.guard import PUBLIC, Guard, cookie_name
from chordal.server.openai import completions
from chordal.server.revocations import Revocations
from chordal.service.cluster_handle import ClusterHandle


def build(cluster: ClusterHandle) -> FastAPI:
    revocations, tools = Revocations(cluster), mcp.over_http(cluster)
    bodies = Bodies(cluster.team.spec.server.upload_mb)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(revocations.watch())
        asyncio.get_running_loop().run_in_executor(None, rendering.compile_templates)
        async with tools.router.lifespan_context(tools):
            yield
        watcher.cancel()

    app = FastAPI(
        title=f"Chordal: team {cluster.team.name}",
        description=cluster.team.spec.description,
        version=version("chordal"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load scripts from another host.
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([HTTPException, RequestValidationError], _handled),
    )
    app.state.cluster, app.state.revocations = cluster, revocations
    app.state.health = health.Health(cluster, bodies)
    refused = {"model": errors.Error, "description": "It was refused."}
    failures: dict[int | str, dict[str, Any]] = {"4XX": refused, "503": refused}
    for router in (jobs.router, job_files.router, requests.router, team.router, accounts.router):
        app.include_router(router, responses=failures, dependencies=[Depends(check_query)])
    app.include_router(health.router, responses=failures)
    app.include_router(completions.router)
    for module in (listing, tabs, fork, review, queue, chat, money, cluster_page):
        checks = [Depends(check_page_query)]
        app.include_router(module.router, include_in_schema=False, dependencies=checks)
    for module in (sign_in, rendering):
        app.include_router(module.router, include_in_schema=False)
    app.router.routes += tools.routes
    app.add_middleware(Guard, cluster, revocations, bodies, _refusal)
    app.add_middleware(origins.SharedWithOrigins, origins=cluster.team.spec.server.origins)
    described, cookie = app.openapi, cookie_name(cluster)  # It is slow, so not at the start.
    app.openapi = lambda: _with_security(described(), cookie)  # type: ignore[method-assign]
    return app


def _refusal(request: Request, error: Exception) -> Response:
    failure, path = errors.explained(error), request.scope["path"]
    if path.startswith(("/v1/", "/mcp", "/healthz")):
        return failure.as_json(request)
    return rendering.failure_page(request, failure)


async def _handled(request: Request, error: Exception) -> Response:
    return _refusal(request, error)


def _with_security(document: dict[str, Any], cookie: str) -> dict[str, Any]:
    """The guard checks tokens before FastAPI sees a request, so FastAPI cannot describe them."""
    document["components"]["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"},
        "session": {"type": "apiKey", "in": "cookie", "name": cookie},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in PUBLIC else [{"token": []}, {"session": []}]
    return document
