"""What a new job will go without."""

from chordal.service.new_jobs.new_job import JobRequest
from chordal_cluster.skills import in_workspace
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.text import clip, suggestion, valid_text

MOST_ABOUT_SKILLS = 20


def of(team: Team, request: JobRequest) -> list[str]:
    found = [*request.warnings, *(request.workspace.warnings if request.workspace else ())]
    return list(map(valid_text, found + _about_skills(team, request)[:MOST_ABOUT_SKILLS]))


def _about_skills(team: Team, request: JobRequest) -> list[str]:
    workspace, found = request.workspace, list[str]()
    if workspace is None and (request.predecessor.files or request.thread):
        return []  # It may have the skills of an earlier job, which has told of them.
    files = workspace.files if workspace and not workspace.untrusted else Snapshot()
    given = in_workspace.of_files(files.tree, lambda blob: files.contents[blob]())
    for each in team.tree().values():
        agents = {name: spec for name, spec in each.spec.workers.items() if spec.calls_model}
        both = each.skills.joined(given)
        found += both.warnings if agents else []
        found += [
            f'Worker "{name}" goes without the skill "{clip(skill, 80)}", which neither the team '
            f"nor the workspace has. {suggestion(skill, both.skills)}"
            for name, spec in agents.items()
            for skill in spec.skills or ()
            if skill not in both.skills
        ]
    return list(dict.fromkeys(found))
