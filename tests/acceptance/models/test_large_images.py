"""An image above a provider's limits is resized."""

import base64
import io
import json
import os
import sys

from PIL import Image

from harness.model import call, steps, subtask
from harness.providers import rules as provider_rules

TEAM = """
name: pictures
models: {claude: {name: "anthropic:claude-sonnet-5-5", base_url: MODEL_URL}}
import: [.mcp.json]
supervisor: {merge: collect}
workers:
  reader: {model: claude}
  photographer: {model: claude, tools: [mcp__camera]}
"""
FILES = {
    ".mcp.json": json.dumps({"camera": {"command": sys.executable, "args": ["camera.py"]}}),
    "camera.py": """
        import io
        import PIL.Image
        from mcp.server.mcpserver import Image, MCPServer

        server = MCPServer("camera", log_level="ERROR")

        @server.tool()
        def shoot():
            PIL.Image.new("RGB", (9000, 90)).save(written := io.BytesIO(), "png")
            return Image(data=written.getvalue(), format="png")

        server.run()
    """,
}


def sizes(asked):
    sent = (base64.b64decode(data) for _, data in provider_rules.images_in(asked.body))
    return [Image.open(io.BytesIO(each)).size for each in sent]


def test_a_subtasks_images_are_resized_and_its_files_are_not(running, model, tmp_path):
    noise = Image.frombytes("RGB", (1800, 1500), os.urandom(1800 * 1500 * 3))
    for name in ("heavy1.png", "heavy2.png", "heavy3.png"):
        noise.save(tmp_path / name, compress_level=0)
    Image.new("RGB", (30, 20)).save(tmp_path / "misnamed.png", "jpeg")
    Image.new("RGB", (100, 10_000)).save(tmp_path / "tall.jpg")
    job = running.run(plan=[subtask("a", "reader", files="*")], workspace=tmp_path)
    assert (job.state, job.has_changes) == ("done", False)
    assert sizes(model.asked[0]) == [(1800, 1500)] * 3 + [(30, 20), (20, 2000)]


def test_a_tools_image_is_resized(running, model):
    model.worker = steps(call("mcp__camera__shoot"), "Seen.")
    running.run(plan=[subtask("a", "photographer")])
    assert sizes(model.asked[-1]) == [(2000, 20)]


def test_a_decompression_bomb_fails_only_its_subtask(running, model, tmp_path):
    Image.new("1", (14_000, 14_000)).save(tmp_path / "bomb.png")
    plan = [subtask("a", "reader", files="bomb.png"), subtask("b", "reader")]
    failed, other = running.run(plan=plan, workspace=tmp_path).subtasks
    assert "bomb.png cannot be shown to a model: it has too many pixels" in failed.error
    assert other.state == "done"
