"""The Celery app. Supervisors and workers know each other only by these task names."""

from typing import Any

from celery import Celery

from chordal_cluster.queue import celery_patches, kombu_patches
from chordal_cluster.store.redis import primary
from chordal_cluster.store.redis.url import shown

PLAN = "chordal.plan"
SUBTASK = "chordal.subtask"
MERGE = "chordal.merge"


def build(redis_url: str) -> Any:
    server = primary.of(redis_url)
    app: Any = Celery("chordal", set_as_current=False, fixups=[])
    # Only for show: Celery's settings go to Flower, so the real URL stays out of them.
    options = server.url.options
    place = options.get("host", "localhost"), options.get("port", 6379)
    url = f"redis://{shown(next(iter(server.url.sentinels), place))}/{options.get('db', 0)}"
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
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # By name, since a worker reports these to Flower as JSON.
        broker_transport=f"{kombu_patches.__name__}:Transport",
        broker_transport_options={
            "primary": kombu_patches.name_of(server),
            # One list for each queue, named as the queue is: the reconciler reads its length.
            "priority_steps": [0],
            "health_check_interval": 10,
        },
        # For Flower.
        worker_send_task_events=True,
        task_send_sent_event=True,
    )
    celery_patches.pin_server(app, server, url)
    return app
