"""The `local` embedding model: all-MiniLM-L6-v2, run by ONNX Runtime."""

import functools
import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chordal_schemas.errors import SetupError
from chordal_schemas.text import clip

NAME = "all-MiniLM-L6-v2"
REPOSITORY = f"Xenova/{NAME}"
DIMENSIONS = 384
MOST_TOKENS = 256

_loading = threading.Lock()


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    with _loading:
        tokenizer, session = _load()
    rows = []
    # One at a time: on a CPU a batch gains less than its padding costs.
    for text in texts:
        tokens = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        given = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        rows.append(session.run(None, given)[0][0].mean(axis=0))
    return np.stack(rows)


@functools.cache
def _load() -> tuple[Any, Any]:
    # Left on, both report to their makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
        import tokenizers
    except ImportError as error:
        raise SetupError(
            f"`search.embeddings: local` needs {error.name}. Install Chordal with its extra, "
            "chordal[embeddings], or name a provider's embedding model."
        ) from None
    vocabulary, weights = _file("tokenizer.json"), _file("onnx/model.onnx")
    options = onnxruntime.SessionOptions()
    # Its idle threads would otherwise spin, on cores that subtasks need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MOST_TOKENS)
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a base for its errors.
        raise SetupError(
            f"Cannot load {NAME}: {clip(str(error), 300)} To download it again, delete the "
            f"folder of {REPOSITORY} that holds {vocabulary}."
        ) from error
    return tokenizer.compile(), session


def _file(name: str) -> str:
    import huggingface_hub

    if isinstance(path := huggingface_hub.try_to_load_from_cache(REPOSITORY, name), str):
        return path
    try:
        # This brings a refusal at once, where a download would retry first.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(REPOSITORY, name))
        print(f"Downloading {REPOSITORY}/{name} from Hugging Face.", file=sys.stderr)
        return huggingface_hub.hf_hub_download(REPOSITORY, name)
    except Exception as error:  # The hub's client, its transport and the disk share no base.
        raise SetupError(
            f"Cannot download {REPOSITORY} from Hugging Face: {clip(str(error), 300)}\n"
            "Copy it into this machine's Hugging Face cache (HF_HOME), or change "
            "`search.embeddings`."
        ) from error
