"""The Celery app. Supervisors and workers know each other only by these task names."""

from typing import Any
from urllib.parse import quote, urlencode

from celery import Celery
from redis.connection import parse_url

from chordal_schemas.errors import InputError

PLAN = "chordal.plan"
SUBTASK = "chordal.subtask"
MERGE = "chordal.merge"


def build(redis_url: str) -> Any:
    app = Celery("chordal", set_as_current=False, fixups=[])
    url = _celery_url(redis_url)
    app.conf.update(
        accept_content=["json"],
        result_accept_content=["json"],
        # A slot takes one message at a time, so a new worker finds the backlog on the queue.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_rate_limits=True,
        worker_hijack_root_logger=False,
        # Results live in the store. Celery only counts a chord's slots.
        task_ignore_result=True,
        result_backend_always_retry=True,
        result_backend_max_retries=3,
        result_backend_thread_safe=True,
        result_expires=86400,
        redis_socket_timeout=15,
        redis_socket_connect_timeout=3,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            # One list for each queue, named as the queue is: the reconciler reads its length.
            "priority_steps": [0],
            "socket_timeout": 15,
            "socket_connect_timeout": 3,
            "socket_keepalive": True,
            "health_check_interval": 10,
        },
        # For Flower.
        worker_send_task_events=True,
        task_send_sent_event=True,
    )
    # Celery prefers CELERY_BROKER_URL and the like to its configuration, and those may be set for
    # another app on the machine.
    app.conf.update(broker_url=url, result_backend=url)
    app.conf.__class__ = _pinned(type(app.conf), url)
    return app


def _pinned(settings: type, url: str) -> type:
    names = ("broker_url", "broker_read_url", "broker_write_url", "result_backend")
    return type("Settings", (settings,), dict.fromkeys(names, url))


def _celery_url(url: str) -> str:
    """`url` as redis-py reads it, spelled so that Celery does too, and masks the password."""
    try:
        given = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError:
        # The cause may quote a part of the password.
        raise InputError(
            "The Redis URL (--redis, CHORDAL_REDIS_URL) cannot be read. Its form is "
            "redis://:password@host:6379/0, with the password percent-encoded."
        ) from None
    user, password = (quote(given.get(part, ""), safe="") for part in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    database = given.get("db", 0)
    if "path" in given:
        return f"redis+socket://{login}{quote(given['path'])}?virtual_host={database}"
    host = given.get("host", "localhost")
    place = f"{f'[{host}]' if ':' in host else host}:{given.get('port', 6379)}/{database}"
    if not url.startswith("rediss:"):
        return f"redis://{login}{place}"
    tls = {name: value for name, value in given.items() if name.startswith("ssl_")}
    return f"rediss://{login}{place}?{urlencode({'ssl_cert_reqs': 'required'} | tls)}"
