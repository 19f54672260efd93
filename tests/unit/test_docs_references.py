"""What the docs name exists, and what exists is named in them."""

import re

from chordal.cli import app
from chordal_schemas.team import spec
from harness.paths import ROOT


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [
        *ROOT.glob("*.md"),
        ROOT / "benchmarks/README.md",
        *ROOT.glob("docs/**/*.md"),
        *ROOT.glob("examples/*/README.md"),
    ]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if page.is_relative_to(ROOT / "examples"):  # `init` copies the folder alone.
                assert target.resolve().is_relative_to(page.parent), f"{page}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_every_command_and_setting_is_in_the_docs():
    groups = [group.typer_instance for group in app.registered_groups]
    commands = [c.name for group in groups for c in group.registered_commands if not c.hidden]
    specs = [spec.TeamSpec, spec.WorkerSpec, spec.SupervisorSpec, spec.ModelSpec, spec.ToolSpec]
    fields = [
        f.alias or name for s in [*specs, spec.SandboxSpec] for name, f in s.model_fields.items()
    ]
    reference = "".join(
        (ROOT / f"docs/reference/{name}.md").read_text()
        for name in ("cli", "team-file", "models", "workspace")
    )
    assert [n for n in commands + fields if not re.search(rf"`{n}\b|^{n}:", reference, re.M)] == []


def test_every_path_on_the_architecture_page_exists():
    files = [str(each.relative_to(ROOT)) for each in ROOT.glob("[!.]*/**/*")]
    page = (ROOT / "docs/architecture.md").read_text()
    named = set(re.findall(r"`([\w/]+(?:/|\.py|\.lua))`", page)) - {"shout.py"}
    assert [path for path in named if not any(f"/{path}" in f"/{each}" for each in files)] == []
