"""Claude Code agents, CrewAI agents and MCP configs load as a team. No server is started here."""

import json
import re
import subprocess
import sys
import textwrap

import pytest

from chordal_cluster import secrets
from chordal_cluster.secrets import known_secrets
from chordal_cluster.settings import Settings
from chordal_cluster.team import code_version, team_file, team_path
from chordal_schemas.errors import InputError
from chordal_schemas.team.spec import BUILT_IN_TOOLS
from harness.processes import Process, clean_environment

DEFAULT = "openai-chat:default"
AGENT = "---\nname: a\ndescription: Does it.\n{}\n---\nYou do it.\n"
USER = "import: [.mcp.json]\nworkers: {w: {tools: [mcp__shop]}}"


@pytest.fixture(autouse=True)
def _secrets_are_forgotten(monkeypatch):
    monkeypatch.setattr(known_secrets, "_known", {})


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / "app" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n") if isinstance(text, str) else json.dumps(text)
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def shown(tmp_path):
    def shown(team):
        words = ["team", "--json", "--team", team, "--model", DEFAULT]
        ran = Process(words, clean_environment(), tmp_path, tmp_path / "team").wait()
        assert ran.status == 0, ran.stderr
        return ran.json

    return shown


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def tools_of(team, worker="a"):
    return [tool.use for tool in team.spec.workers[worker].tools]


def test_every_public_claude_code_agent_loads_as_its_manifest_says(public_data, write, shown):
    entries = manifest(public_data / "agents")
    servers = {t.split("__")[1] for e in entries for t in e["tools"] or [] if t.startswith("mcp__")}
    write(".mcp.json", {"mcpServers": {name: {"command": "never-run"} for name in servers}})
    models = {name: f"anthropic:{name}" for name in ("sonnet", "opus", "haiku")}
    team = {"import": [str(public_data / "agents"), ".mcp.json"], "models": models}
    view = shown(write("team.yaml", team))

    workers = {each["name"]: each for each in view["workers"]}
    assert sorted(workers) == sorted(each["name"] for each in entries)
    for entry in entries:
        worker = workers[entry["name"]]
        listed = list(BUILT_IN_TOOLS) if entry["tools"] in (None, ["*"]) else entry["tools"]
        known = [t for t in dict.fromkeys(listed) if t in BUILT_IN_TOOLS or t.startswith("mcp__")]
        family = next((name for name in models if name in (entry["model"] or "")), None)
        assert (worker["tools"], worker["model"]) == (known, models.get(family, DEFAULT))
        assert len(worker["description"]) > 40
        about = " ".join(each for each in view["warnings"] if entry["file"] in each)
        assert all(tool in about for tool in listed if tool not in known)
    assert any("SOURCE.md: skipped" in each for each in view["warnings"])


def test_every_public_crew_is_a_team_by_itself(public_data, shown):
    for entry in manifest(public_data / "crewai"):
        view = shown(public_data / "crewai" / entry["file"])
        assert [each["name"] for each in view["workers"]] == entry["agents"]
        assert {each["model"] for each in view["workers"]} == {DEFAULT}


def test_every_public_mcp_config_lists_its_servers(public_data, write, shown):
    for entry in manifest(public_data / "mcp"):
        team = {"import": [str(public_data / "mcp" / entry["file"])], "workers": {"idle": {}}}
        assert shown(write("team.yaml", team))["mcp_servers"] == entry["servers"]


@pytest.mark.parametrize(
    ("line", "tools"),
    [
        ("tools: *", list(BUILT_IN_TOOLS)),
        ("color: red", list(BUILT_IN_TOOLS)),
        ("tools: Agent(b, Bash), Read", ["Read"]),
        ("tools: Read Grep  # no more", ["Read", "Grep"]),
        ("tools: [Read, 'Grep', Read]", ["Read", "Grep"]),
        ("tools:\n- Read\n# - Bash\n- Grep", ["Read", "Grep"]),
        ("tools: Read,\n  Grep", ["Read", "Grep"]),
        ("tools: []", []),
        ("tools: Read, Bash(git diff:*)", ["Read"]),
        ("tools: Read, Write, Bash\ndisallowedTools: Write, Bash(rm *)", ["Read"]),
        ("tools: Read, Edit\npermissionMode: plan", ["Read"]),
        ("tools: Read\nmcpServers:\n  - shop: {command: x}", ["Read", "mcp__shop"]),
    ],
)
def test_an_agent_never_gets_more_tools_than_its_file_allows(write, line, tools):
    assert tools_of(team_file.load(write("a.md", AGENT.format(line)))) == tools


def test_an_agent_with_colons_examples_and_crlf_loads_whole(write):
    text = (
        "\ufeff---\nname: a\ndescription: Use when: bug #7 is back. <example>\n"
        'user: "Fix it"\n</example>\ntools: Read\n---\nEcho ${UNSET} and {this}.\n\n---\nMore.\n'
    )
    team = team_file.load(write("a.md", text.replace("\n", "\r\n")))
    worker = team.spec.workers["a"]
    assert worker.description == 'Use when: bug #7 is back. <example> user: "Fix it" </example>'
    assert worker.instructions == "Echo ${UNSET} and {this}.\n\n---\nMore."
    assert (tools_of(team), team.warnings()) == (["Read"], [])


def test_a_folder_of_agents_is_a_team_named_after_its_project(write):
    folder = write(".claude/agents/a.md", AGENT.format("hooks: {}")).parent
    write(".claude/agents/more/b.md", "---\nname: Supervisor\n---\nB.")
    write(".claude/agents/twin.md", AGENT.format(""))
    write(".claude/agents/README.md", "# Ours")
    for path in (folder, folder.parent, folder.parent.parent):
        team = team_file.load(path)
        assert team.name == team_path.read(path) == "app-agents"
        assert list(team.spec.workers) == ["a", "Supervisor-agent"]
    assert [each.replace(f"{folder}/", "") for each in team.warnings()] == [
        "README.md: skipped, since it has no front matter.",
        "a.md:4: ignored: hooks.",
        'twin.md:2: skipped, since a.md:2 is also "a".',
        'more/b.md:2: "Supervisor" is named "Supervisor-agent" here.',
    ]


def test_a_workers_entry_adds_settings_to_the_agent_of_its_name(write):
    write("agents/a.md", AGENT.format("tools: Read\nmodel: haiku"))
    write("crew.yaml", "b: {role: Judge, goal: Decide., llm: openai/small, max_retry_limit: 0}")
    path = write(
        "team.yaml",
        """
        import: [agents, crew.yaml]
        models: {haiku: "openai:tiny", cheap: "openai:small"}
        workers: {a: {tries: 5}, b: {tools: [SQL]}}
        """,
    )
    team = team_file.load(path)
    a, b = team.spec.workers.values()
    assert (a.tries, a.instructions, a.model, tools_of(team)) == (
        5,
        "You do it.",
        "haiku",
        ["Read"],
    )
    assert (b.tries, b.description, b.model) == (1, "Judge. Decide.", "cheap")
    assert tools_of(team, "b") == ["SQL"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.md", "---\nname: a\nYou do it.", "a.md:1: the front matter never ends"),
        ("a.md", AGENT.format("tools: {Read: true}"), "a.md:4: this should list tools"),
        ("a.md", AGENT.format("name: b"), 'a.md:4: the key "name" is repeated'),
        ("a.md", "Notes.", "its imports hold no agent"),
        ("c.yaml", "a: {role: A}\nb:\n  goal: G", 'c.yaml:2: agent "b": role is missing'),
        ("c.yaml", "a:\n  role: A\n  goal: [x]", 'c.yaml:3: agent "a": goal: should be'),
        ("tasks.yaml", "t: {description: D}", "tasks.yaml:1: this is neither"),
        ("m.json", '{"servers": {\n\t// Ours\n\t"s": {},\n}}', 'm.json:3: MCP server "s" needs'),
        ("m.json", '{"s": {"command": "x",\n"args": "-y"}}', 'm.json:2: MCP server "s" is wrong'),
        ("m.json", '{\n"servers" {}}', "m.json:2: not valid JSON"),
    ],
)
def test_a_mistake_in_an_imported_file_is_named_with_its_line(write, name, text, said):
    write(name, text)
    with pytest.raises(InputError, match=re.escape(said)):
        team_file.load(write("team.yaml", f"import: {name}"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import:\n  - crew.yml", ':2: there is nothing to import at "crew.yml". Did you mean'),
        ("workers:\n  w: {tools: [mcp__shop]}", ':2: "mcp__shop" names no imported MCP server'),
        ("workers:\n  w: {tools: [Webfetch]}", 'Did you mean "WebFetch"?'),
        ("import: crew.yaml\nworkers:\n  a: {cache: true}", ':3: "a" cannot be cached'),
    ],
)
def test_a_team_file_that_misuses_an_import_is_told_where(write, text, said):
    write("crew.yaml", "a: {role: 'Expert on {topic}'}")
    with pytest.raises(InputError, match=re.escape(said)):
        team_file.load(write("team.yaml", text))


def test_an_unset_variable_is_a_warning_until_a_worker_uses_the_server(write):
    write(".mcp.json", '{"shop": {"url": "http://shop.test",\n"headers": {"A": "${SHOP_T}"}}}')
    said = '.mcp.json:2: MCP server "shop" needs variables that are not set: SHOP_T.'
    [warning] = team_file.load(write("team.yaml", USER.replace("mcp__shop", ""))).warnings()
    assert said in warning
    with pytest.raises(InputError, match=re.escape(said)):
        team_file.load(write("team.yaml", USER))


def test_a_vs_code_config_has_its_variables_filled(write, monkeypatch):
    monkeypatch.setenv("SHOP_ID", "7")
    words = ["${input:shop-id}", "${env:SHOP_ID}", "${UNSET:-http://a//b}", 8]
    server = {"command": "x", "args": words, "cwd": "${workspaceFolder}/s", "timeout": 5000}
    write(".vscode/mcp.json", {"servers": {"shop": server}})
    path = write("team.yaml", USER.replace(".mcp.json", ".vscode/mcp.json"))
    spec = team_file.load(path).servers_used()["shop"]
    assert spec.command == ["x", "7", "7", "http://a//b", "8"]
    assert (spec.folder, spec.call_seconds) == (f"{path.parent}/s", 5)


def test_a_configs_secrets_are_hidden_and_its_plain_settings_are_not(write):
    env = {
        "DB_PASSWORD": 'tr0ub"4dor&!',
        "DATABASE_URL": "postgres://app:hunter2hunter2@db/shop",
        "ROOT": "/srv/shop/files-2026",
        "AUTH_MODE": "disabled",
        "ENDPOINT": "http://localhost:6333",
    }
    headers = {"Authorization": "Bearer abc.def-123", "Accept": "application/json"}
    write(
        ".mcp.json",
        {
            "shop": {"command": "x", "env": env},
            "b": {"url": "http://b.test/?key=k3y-k3y-k3y", "headers": headers},
        },
    )
    team_file.load(write("team.yaml", USER))
    for secret in ('tr0ub"4dor&!', "hunter2hunter2", "abc.def-123", "k3y-k3y-k3y"):
        assert json.loads(secrets.hide(json.dumps(f"<{secret}>"))) == "<[hidden]>"
    plain = "/srv/shop/files-2026 disabled http://localhost:6333 application/json"
    assert secrets.hide(plain) == plain


def test_both_fingerprints_follow_imported_files_and_mcp_servers(write, monkeypatch):
    write("a.md", AGENT.format(""))
    write(".mcp.json", {"shop": {"url": "http://${SHOP_HOST:-a.test}"}})
    path = write("team.yaml", USER.replace("[.mcp.json]", "[.mcp.json, a.md]"))

    def prints():
        team = team_file.load(path)
        return {code_version.of_code(team), code_version.of_deployment(team, Settings.read())}

    first = prints()
    assert prints() == first
    write("a.md", AGENT.format("disallowedTools: mcp__shop__refund"))
    second = prints()
    monkeypatch.setenv("SHOP_HOST", "b.test")
    assert len(first | second | prints()) == 6


def test_a_worker_imports_neither_the_mcp_sdk_nor_a_page_reader_until_it_needs_one(write):
    write(".mcp.json", {"shop": {"command": "x"}})
    path = write("team.yaml", USER.replace("mcp__shop", "WebFetch, WebSearch, SQL"))
    code = f"""if True:
        import pathlib, sys
        from chordal_cluster.team import team_file
        from chordal_worker_pool.kinds.agent.loop import Agent
        team = team_file.load(pathlib.Path({str(path)!r}))
        Agent(team, team.spec.workers["w"])
        print(*sys.modules)
    """
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "chordal_worker_pool.tools.web.fetch_search" in loaded
    assert not loaded & {"mcp", "lxml", "pypdfium2", "ddgs"}


@pytest.mark.parametrize("named", ["fable", "fable[1m]", "claude-fable-5-1"])
def test_fable_is_a_family_of_models_like_sonnet(write, named):
    write("a.md", AGENT.format(f"model: {named}"))
    path = write("team.yaml", "import: [a.md]\nmodels: {fable: 'anthropic:mine'}")
    assert team_file.load(path).spec.workers["a"].model == "fable"


def test_the_project_folder_is_the_workspace_in_a_prompt_and_the_project_for_a_server(write):
    text = AGENT.format("mcpServers: [{db: {command: db}}]") + "Read ${CLAUDE_PROJECT_DIR}/a ${B}"
    write(".claude/agents/one/two/a.md", text)
    team = team_file.load(path := write("team.yaml", "import: [.claude/agents]"))
    assert team.spec.workers["a"].instructions.endswith("Read ./a ${B}")
    assert team.imports.servers["db"].spec.env == {"CLAUDE_PROJECT_DIR": str(path.parent)}


@pytest.mark.parametrize(
    ("hooks", "is_guarded"),
    [
        ("PreToolUse: [{matcher: 'mcp__shop__.*'}]", True),
        ("PreToolUse: [{hooks: []}]", True),
        ("PreToolUse: [{matcher: Bash}]", False),
        ("PostToolUse: [{matcher: '*'}]", False),
    ],
)
def test_a_person_stands_in_for_a_hook_that_guards_mcp_tools(write, hooks, is_guarded):
    front = f"tools: Read\nmcpServers:\n  - shop: {{command: x}}\nhooks:\n  {hooks}"
    tools = team_file.load(write("a.md", AGENT.format(front))).spec.workers["a"].tools
    assert [each.approval for each in tools] == [False, is_guarded]
