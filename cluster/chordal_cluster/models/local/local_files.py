"""From the name of a `local` model to a GGUF file on this machine, downloaded if need be."""

import fcntl
import os
import re
import sys
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path

from chordal_cluster import folders
from chordal_schemas.errors import SetupError

DEFAULT = "Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf"

# Best first. Four bits a weight is the usual trade between memory and quality.
QUANTIZATIONS = ("q4_k_m", "q4_k_s", "q5_k_m", "q4_0", "q5_k_s", "q6_k", "q8_0", "f16")

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:[^/.][^/]*/)*[^/]+\.gguf))?", re.I | re.A)
_SHARD = re.compile(r"(.+)-\d{5}-of-(\d{5})(\.gguf)", re.I)

_ALTERNATIVES = """Instead, you can:
  - set a provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, and use its model
  - choose another model with --model, such as local:OWNER/REPO from Hugging Face
  - use a GGUF file that you have: --model local:PATH.gguf
  - give the model a base_url in team.yaml, to use any OpenAI-compatible server"""


def unavailable(name: str, cause: str) -> SetupError:
    return SetupError(f'Cannot use the model "{name}": {cause}\n{_ALTERNATIVES}')


def obtain(name: str) -> Path:
    """The GGUF file that `name` stands for: the first, if the model is split over several."""
    path = path_in(name, Path()) or _from_hub(name)
    try:
        # Opening a named pipe would wait for ever.
        if path.exists() and not path.is_file():
            raise unavailable(name, f"{path} is not a file.")
        with path.open("rb") as file:
            magic = file.read(4)
    except FileNotFoundError:
        raise unavailable(name, f"{path} does not exist.") from None
    except OSError as error:
        raise unavailable(name, f"cannot read {path}: {error.strerror}.") from error
    if magic != b"GGUF":
        raise unavailable(name, f"{path} is not a GGUF file.")
    return path


def choose(files: Iterable[str]) -> str | None:
    """The file to run among a repository's, or None if none stands out."""
    models = _models(files)
    for quantization in QUANTIZATIONS:
        if matches := [file for file in models if quantization in file.lower()]:
            # A longer name is a variant of the plain one.
            return min(matches, key=len)
    return models[0] if len(models) == 1 else None


def _models(files: Iterable[str]) -> list[str]:
    present = set(files)
    return sorted(
        file
        for file in present
        if file.lower().endswith(".gguf")
        # Image projectors and calibration data are GGUF files too.
        and not re.search(r"mmproj|imatrix[^/-]*\.gguf$", file, re.I)
        and _shards(file)[0] == file
        and present.issuperset(_shards(file))
    )


def _shards(file: str) -> list[str]:
    if not (split := _SHARD.fullmatch(file)) or not int(split[2]):
        return [file]
    stem, total, suffix = split.groups()
    return [f"{stem}-{number:05}-of-{total}{suffix}" for number in range(1, int(total) + 1)]


def path_in(name: str, folder: Path) -> Path | None:
    target = name.removeprefix("local:")
    if target == name or not target:
        return None
    path = folder / os.path.expanduser(target)
    parts = target.split("/")
    # A mistyped models/qwen/x.gguf must not fetch whatever a stranger published under that name.
    if (
        target.startswith(("/", ".", "~"))
        or os.path.isfile(path)
        or (
            target.lower().endswith(".gguf")
            and (len(parts) < 3 or os.path.isdir(folder / parts[0]))
        )
    ):
        return path.absolute()
    return None


def _from_hub(name: str) -> Path:
    match = _HUB_NAME.fullmatch(DEFAULT if name == "local" else name.removeprefix("local:"))
    if not match:
        forms = "local, local:OWNER/REPO, local:OWNER/REPO/FILE.gguf or local:PATH.gguf"
        raise unavailable(name, f"a local model is written {forms}.")
    try:
        return fetch(match[1], match[2])
    except SetupError as error:
        raise unavailable(name, str(error)) from error


def fetch(repo: str, file: str | None) -> Path:
    """A file from Hugging Face, or from its cache here. With no `file`, the best GGUF model."""
    # Left on, it adds a request of its own and reports on the program that started us.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if path := _cached(repo, file):
        return path
    # Of the processes that want a model at the same moment, one announces and downloads it.
    locks = folders.private(folders.downloads() / "locks")
    with (locks / repo.replace("/", "--")).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return _cached(repo, file) or _download(repo, file or _choose_online(repo))
        except SetupError:
            raise
        except Exception as error:  # The hub's client, its transport and the disk share no base.
            wanted = f"{repo}/{file}" if file else repo
            cause = f"could not download {wanted} from Hugging Face: {_reason(error)}"
            raise SetupError(cause) from error


def _cache(repo: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "models--" + repo.replace("/", "--"))


def _cached(repo: str, file: str | None) -> Path | None:
    # Every revision counts: fetching any other file moves `main`, and the model is as good as ever.
    for snapshot in sorted(_cache(repo).glob("snapshots/*"), key=os.path.getmtime, reverse=True):
        held = {str(path.relative_to(snapshot)) for path in snapshot.rglob("*") if path.is_file()}
        wanted = file or choose(held)
        if wanted and held.issuperset(_shards(wanted)):
            return snapshot / _shards(wanted)[0]
    return None


def _choose_online(repo: str) -> str:
    import huggingface_hub

    files = huggingface_hub.list_repo_files(repo)
    if file := choose(files):
        return file
    if models := _models(files):
        listed = ", ".join(models[:8])
        raise SetupError(f"write local:{repo}/FILE, with a file of that repository: {listed}.")
    raise SetupError(f"{repo} holds no GGUF model. Look for a repository ending in -GGUF.")


def _download(repo: str, file: str) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    shards = _shards(file)
    # Asking for the size also brings a refusal at once, where a download would retry first.
    sizes = [get_hf_file_metadata(hf_hub_url(repo, shard)).size or 0 for shard in shards]
    size = f" ({_amount(sum(sizes))})" if all(sizes) else ""
    print(f"Downloading {repo}/{file}{size} from Hugging Face to {_cache(repo)}", file=sys.stderr)
    paths = [hf_hub_download(repo, shard) for shard in shards]
    return Path(paths[0])


def _amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _reason(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set."
    if isinstance(error, errors.GatedRepoError):
        return "it is gated. Accept its terms on huggingface.co, and set HF_TOKEN."
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        # The hub answers 401 for a missing repository, so as not to reveal the private ones.
        if status == HTTPStatus.UNAUTHORIZED or isinstance(error, errors.RepositoryNotFoundError):
            return "there is no such repository, or it is private and needs a valid HF_TOKEN."
        if status == HTTPStatus.NOT_FOUND:
            return "there is no such file or repository (HTTP 404)."
        return f"the request was refused (HTTP {status})."
    return str(error).strip().partition("\n")[0] or type(error).__name__
