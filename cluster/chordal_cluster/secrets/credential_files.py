"""The files and folders that hold credentials. Workspaces and the index leave them all out."""

NAMES = {
    *(".ssh", ".aws", ".gnupg", ".kube"),
    *(".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
}
TEMPLATES = (".example", ".sample", ".template", ".dist")


def is_credential(name: str) -> bool:
    name = name.lower()
    found = name in NAMES or name.startswith(".env.") or name.endswith(".env")
    return found and not name.endswith(TEMPLATES)


def in_path(path: str) -> str | None:
    """The start of `path` that is such a file or folder, if there is one."""
    parts = path.split("/")
    return next(("/".join(parts[:n]) for n, x in enumerate(parts, 1) if is_credential(x)), None)
