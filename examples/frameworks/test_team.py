from chordal.testing import ScriptedModel, call, say

SUBTASKS = [
    {"id": "sort", "worker": "triage", "instruction": "Order A-1 is late. Refund it."},
    {"id": "find", "worker": "orders", "instruction": "Where is order A-1?"},
    {"id": "pay", "worker": "refunds", "instruction": "Refund order A-1.", "after": ["find"]},
]


def test_each_frameworks_agent_does_its_part_and_the_refund_waits_for_a_person(chordal_client):
    model = ScriptedModel(
        {
            "supervisor": [call("delegate", subtasks=SUBTASKS), call("finish", answer="Refunded.")],
            "triage": [call("final_result", topic="refund", urgent=True)],
            "orders": [call("find_order", order="A-1"), lambda asked: say(asked.last)],
            "refunds": [call("refund", order="A-1"), lambda asked: say(asked.last)],
        }
    )
    client = chordal_client(model=model)
    job = client.run("Order A-1 is late. Refund it.", context={"name": "Ada"})
    [request] = job.requests
    assert (request.tool, request.arguments) == ("refund", {"order": "A-1"})

    client.approve(request.id)
    sort, find, pay = client.wait(job.id).subtasks
    assert sort.output == {"topic": "refund", "urgent": True}
    assert "lost in transit" in find.output
    assert pay.output == "Paid 47 euros back to Ada."
