"""When this fails, read what changed, mend `monitoring/flower.py` or `server/serve.py`, then update
the digest.
"""

import hashlib
import inspect

import pytest
import uvicorn
from flower import api, app, command, events, views
from flower.api import tasks
from flower.views import broker, monitor
from kombu.utils.functional import LRUCache

RELIED_ON = {
    command.apply_env_options: "6d3e4a643a3c",
    command.extract_settings: "c659e2925d0d",
    command.setup_logging: "fc2b48a1d921",
    app.rewrite_handler: "5dc9ead52511",
    app.Flower.__init__: "1be771f690ad",
    app.Flower.start_http_server: "36db5474d8e3",
    events.Events.run: "9e14faabc3f9",
    events.Events.on_event: "3c0d7b899fff",
    events.EventsState.event: "6d6807f66564",
    views.BaseHandler.get_broker: "4c4268188d47",
    broker.BrokerView.get: "19b822eadd47",
    tasks.GetQueueLengths.get: "a22ce61799bb",
    api.BaseApiHandler.prepare: "d085bf7459f0",
    monitor.Metrics.get: "e596713f31f1",
    LRUCache.__init__: "8e52e6cc39f5",
    uvicorn.Server.capture_signals: "e1bbcd4770d1",
    uvicorn.Server.shutdown: "287fcc765b4f",
}


@pytest.mark.parametrize("part", RELIED_ON, ids=lambda part: part.__qualname__)
def test_the_undocumented_parts_that_are_used_have_not_changed(part):
    assert hashlib.sha256(inspect.getsource(part).encode()).hexdigest()[:12] == RELIED_ON[part]
