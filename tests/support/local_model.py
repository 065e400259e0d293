"""A real, tiny model behind llama.cpp's server. Fetched and converted on first use.

The conversion needs no torch: it renames the tensors, and reorders the rows of the attention
weights, because llama.cpp pairs the rotary dimensions differently.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "SmolLM2-135M-Instruct"


def model_file(folder):
    path = Path(folder) / f"{NAME}.gguf"
    if not path.exists():
        from huggingface_hub import hf_hub_download

        names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        *settings, weights = (
            Path(hf_hub_download(REPOSITORY, name, cache_dir=Path(folder) / "hub"))
            for name in names
        )
        partial = path.with_suffix(".part")
        _convert(*(json.loads(file.read_bytes()) for file in settings), weights, partial)
        partial.replace(path)
    return path


def _convert(config, tokenizer, tokenizer_config, weights, path):
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(NAME)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer_config["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in _tensors(weights, config):
        name = names.get_name(name, try_suffixes=(".weight",))
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quants.quantize(tensor, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(weights, config):
    import numpy
    import safetensors

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in sorted(safetensors.deserialize(weights.read_bytes())):
        assert stored["dtype"] == "BF16"  # the upper half of a float32
        halves = numpy.frombuffer(stored["data"], numpy.uint16).astype(numpy.uint32)
        tensor = (halves << 16).view(numpy.float32).reshape(stored["shape"])
        if count := heads.get(name.split(".")[-2]):
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2)
            tensor = tensor.reshape(stored["shape"])
        yield name, tensor


@contextmanager
def llama_server(model, log):
    """The server's origin. It answers under /openai/v1, where the groq SDK looks too."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    command = [
        *("llama-server", "--model", os.fspath(model), "--api-prefix", "/openai"),
        *("--host", "127.0.0.1", "--port", str(port), "--seed", "1"),
        *("--threads", "1", "--parallel", "1", "--ctx-size", "4096"),
        # Half floats are slow on a build that assumes nothing of the processor.
        *("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"),
        *("--dry-multiplier", "0.8"),  # left alone, it repeats itself
    ]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not _ready(origin):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield origin
        finally:
            server.kill()


def _ready(origin):
    with suppress(httpx.TransportError):
        return httpx.get(f"{origin}/openai/health", trust_env=False).is_success
    return False
