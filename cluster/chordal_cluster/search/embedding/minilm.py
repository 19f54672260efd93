"""The `local` embedding model: all-MiniLM-L6-v2, run by ONNX Runtime."""

import asyncio
import functools
import importlib.util
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chordal_cluster import event_loops
from chordal_cluster.models.local.local_files import fetch
from chordal_schemas.errors import SetupError
from chordal_schemas.text import clip

NAME = "all-MiniLM-L6-v2"
REPOSITORY = f"Xenova/{NAME}"
DIMENSIONS = 384
MOST_TOKENS = 256

_loading = threading.Lock()


async def embed(texts: Sequence[str]) -> list[NDArray[np.float32]]:
    files = await event_loops.in_thread(_files)
    # On the loop's pool, which is waited for: ONNX Runtime aborts a process that exits under it.
    # One text at a time keeps that wait short, and on a CPU a batch gains less than padding costs.
    return [await asyncio.to_thread(_embed, files, text) for text in texts]


def _embed(files: tuple[Path, Path], text: str) -> NDArray[np.float32]:
    with _loading:
        tokenizer, session = _load(*files)
    tokens = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    given = {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }
    return np.asarray(session.run(None, given)[0][0].mean(axis=0))


@functools.cache
def _files() -> tuple[Path, Path]:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers"))):
        raise SetupError(
            "`search.embeddings: local` needs Chordal's extra, chordal[embeddings]. Install it, "
            "or name a provider's embedding model."
        )
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Left on, it reports to its maker.
    try:
        return fetch(REPOSITORY, "tokenizer.json"), fetch(REPOSITORY, "onnx/model.onnx")
    except SetupError as error:
        raise SetupError(
            f"Cannot download {NAME}: {error}\nCopy it into this machine's Hugging Face cache "
            "(HF_HOME), or change `search.embeddings`."
        ) from error


@functools.cache
def _load(vocabulary: Path, weights: Path) -> tuple[Any, Any]:
    import onnxruntime
    import tokenizers

    options = onnxruntime.SessionOptions()
    # Its idle threads would otherwise spin, on cores that subtasks need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MOST_TOKENS)
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a base for its errors.
        raise SetupError(
            f"Cannot load {NAME}: {clip(str(error), 300)} To download it again, delete the "
            f"folder of {REPOSITORY} that holds {vocabulary}."
        ) from error
    return tokenizer.compile(), session
