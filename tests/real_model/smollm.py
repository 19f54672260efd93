"""SmolLM3-3B as a Q4_K_M GGUF file, converted from its publisher's safetensors."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from chordal_cluster import folders
from chordal_cluster.programs import install

REPO = "HuggingFaceTB/SmolLM3-3B"
Q8_0 = gguf.GGMLQuantizationType.Q8_0

Weights = NDArray[np.float32]


def gguf_file() -> Path:
    """The converted model. It is made again when this file changes."""
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    folder = folders.private(folders.downloads() / "test-model")
    target = folder / f"SmolLM3-3B-Q4_K_M-{recipe}.gguf"
    if not target.exists():
        print(f"Fetching {REPO} (6.2 GB) and converting it to {target}", file=sys.stderr)
        wanted = ["config.json", "tokenizer.json", "*.safetensors"]
        source = Path(snapshot_download(REPO, allow_patterns=wanted))
        for outdated in folder.glob("SmolLM*"):
            outdated.unlink()
        large, draft = target.with_suffix(".q8"), target.with_suffix(".draft")
        convert(source, large)
        # The gguf package cannot write K-quants.
        package = "llama.cpp" if sys.platform == "darwin" else "llama.cpp * cpu*"
        program = shutil.which("llama-quantize") or install.fetch("llama-quantize", package)
        quantize = [program, "--allow-requantize"]
        subprocess.run([*quantize, large, draft, "Q4_K_M"], check=True, capture_output=True)
        large.unlink()
        draft.replace(target)
    return target


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "smollm3", use_temp_file=True)
    describe_network(writer, config)
    describe_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    for name, weights in (
        t for file in sorted(source.glob("*.safetensors")) for t in tensors(file)
    ):
        if ".q_proj." in name:
            weights = interleave(weights, config["num_attention_heads"])
        elif ".k_proj." in name:
            weights = interleave(weights, config["num_key_value_heads"])
        gguf_name = names[name.removesuffix(".weight")] + ".weight"
        if weights.ndim == 1:  # llama.cpp takes norms only at full precision.
            writer.add_tensor(gguf_name, weights)
        else:
            writer.add_tensor(gguf_name, gguf.quantize(weights, Q8_0), raw_dtype=Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(REPO)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    kinds = {
        token["content"]: gguf.TokenType.CONTROL
        if token["special"]
        else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """A safetensors file is the length of a JSON index, that index, and the raw tensors."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        index.pop("__metadata__", None)
        origin = file.tell()
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{path}: {name} is {entry['dtype']}, and only BF16 is converted.")
            start, end = entry["data_offsets"]
            file.seek(origin + start)
            # numpy has no bfloat16, which is the upper half of a float32.
            halves = np.frombuffer(file.read(end - start), "<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def interleave(weights: Weights, heads: int) -> Weights:
    """Transformers rotates a head's first half against its second; llama.cpp, neighbouring rows."""
    order = np.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return weights[order]
