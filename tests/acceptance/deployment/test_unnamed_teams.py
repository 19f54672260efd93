"""On the local cluster, two teams that are only named after their folders share nothing."""

import shutil

import pytest

TEAM = "supervisor: {plan: tools.py:plan, merge: collect}\nworkers: {%s: {function: tools.py:work}}"
CODE = "def plan(job): return [{}]\ndef work(assignment): return HERE.parent.name"


@pytest.fixture
def local(cluster):
    del cluster.environment["CHORDAL_REDIS_URL"]
    for name in ("hr", "web"):
        cluster.team(TEAM % "clerk", CODE, folder=f"{name}/team")
    yield cluster
    cluster.cli("down", CHORDAL_TEAM=None)


def cli(local, team, *words):
    ran = local.cli(*words, "--json", CHORDAL_TEAM=local.folder / team / "team")
    assert ran.status == 0, ran.stderr
    return ran.json


def index(local, team, text):
    cli(local, team, "index", local.write(f"{team}/team/{team}.md", text))


def stored(local, team):
    found = cli(local, team, "search", "salary")
    return [each["text"] for each in found], [each["goal"] for each in cli(local, team, "jobs")]


def test_they_share_no_index_job_or_process_even_after_a_move(local):
    index(local, "hr", "The salary is 91000.")
    assert cli(local, "hr", "run", "Hire")["answer"] == ["hr"]
    assert stored(local, "web") == ([], [])
    index(local, "web", "No salary is shown.")
    assert cli(local, "web", "run", "Publish")["answer"] == ["web"]
    shutil.move(local.folder / "web", local.folder / "site")
    assert stored(local, "hr") == (["The salary is 91000."], ["Hire"])
    assert stored(local, "site") == (["No salary is shown."], ["Publish"])
    assert cli(local, "hr", "team")["name"] == "team"


def test_a_new_team_inherits_nothing_from_one_that_has_moved_or_is_deleted(local):
    index(local, "hr", "The salary is 91000.")
    shutil.move(local.folder / "hr", local.folder / "people")
    shutil.copytree(local.folder / "people", local.folder / "shop")
    assert stored(local, "shop") == ([], [])
    assert stored(local, "people") == (["The salary is 91000."], [])
    shutil.rmtree(local.folder / "people")
    shutil.copytree(local.folder / "shop", local.folder / "blog")
    assert stored(local, "blog") == ([], [])


def test_a_new_team_where_a_moved_one_was_gets_a_name_of_its_own(local):
    cli(local, "hr", "jobs")
    index(local, "web", "No salary is shown.")
    shutil.move(local.folder / "web", local.folder / "site")
    shutil.copytree(local.folder / "site", local.folder / "web")
    assert stored(local, "site") == (["No salary is shown."], [])
    assert stored(local, "web") == ([], [])


def test_two_team_files_in_one_folder_share_nothing_and_an_edit_loses_nothing(local):
    index(local, "hr", "The salary is 91000.")
    cli(local, "hr", "run", "Hire")
    other = local.write("hr/team/other.yaml", TEAM % "clerk")
    for words in (["search", "salary"], ["jobs"]):
        assert local.cli(*words, "--json", CHORDAL_TEAM=other).json == []
    local.team(TEAM % "editor", CODE, folder="hr/team")
    assert stored(local, "hr") == (["The salary is 91000."], ["Hire"])


@pytest.mark.parametrize("trace", ["files", "workers"])
def test_a_team_from_before_the_registry_keeps_its_data_whichever_comes_first(local, trace):
    if trace == "files":
        index(local, "hr", "The salary is 91000.")
        local.write("web/team/hr.md", "The same name, and other text.")
    else:
        local.team(TEAM % "editor", CODE, folder="web/team")
    cli(local, "hr", "run", "Hire")
    before = stored(local, "hr")
    (local.root / "home/teams.json").unlink()
    assert (stored(local, "web"), stored(local, "hr")) == (([], []), before)


def test_a_shared_cluster_knows_a_team_by_its_folders_name_on_every_machine(local):
    index(local, "hr", "The salary is 91000.")
    assert cli(local, "web", "team")["name"].startswith("team-")
    assert cli(local, "web", "team", "--redis", local.url)["name"] == "team"
