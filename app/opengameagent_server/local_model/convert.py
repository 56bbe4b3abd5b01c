"""Converts a SmolLM2 checkpoint to an 8-bit GGUF file, holding one tensor in memory at a time."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from opengameagent_core.domain.errors import ConfigurationError

Q8_0 = gguf.GGMLQuantizationType.Q8_0
F32 = gguf.GGMLQuantizationType.F32
SMOLLM2 = {"model_type": "llama", "vocab_size": 49152, "torch_dtype": "bfloat16"}


@dataclass(frozen=True)
class StoredTensor:
    name: str
    shape: tuple[int, ...]
    offset: int

    @property
    def target_type(self) -> gguf.GGMLQuantizationType:
        return F32 if len(self.shape) == 1 else Q8_0

    def read(self, checkpoint: Path) -> NDArray[np.float32]:
        """NumPy has no bfloat16, which is the upper half of a float32."""
        count = math.prod(self.shape)
        bits = np.fromfile(checkpoint, "<u2", count, offset=self.offset).astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32).reshape(self.shape)


def check_architecture(repository: str, config: dict[str, Any]) -> None:
    if any(config.get(key) != value for key, value in SMOLLM2.items()):
        raise ConfigurationError(
            f"{repository} is not a SmolLM2 model, the only kind that is converted here. "
            "Name a ready GGUF file instead: owner/repository/file.gguf."
        )


def convert(
    config: dict[str, Any], tokenizer: dict[str, Any], checkpoint: Path, target: Path
) -> None:
    tensors = _list_tensors(checkpoint)
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, tokenizer)
    _add_tensor_index(writer, config, tensors)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for tensor in track(tensors, "Converting the model (once)", console=Console(stderr=True)):
        weight = tensor.read(checkpoint)
        if tensor.name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = _interleave_rotary_rows(weight, head_size)
        writer.write_tensor_data(gguf.quantize(weight, tensor.target_type))
    writer.close()


def _list_tensors(checkpoint: Path) -> list[StoredTensor]:
    """A safetensors file is the length of a JSON header, that header, and the tensors' bytes."""
    with checkpoint.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    return [
        StoredTensor(name, tuple(entry["shape"]), start + entry["data_offsets"][0])
        for name, entry in header.items()
    ]


def _interleave_rotary_rows(weight: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Puts each rotary pair on adjacent rows; the checkpoint has them half a head apart."""
    halves = weight.reshape(-1, 2, head_size // 2, weight.shape[1])
    return halves.swapaxes(1, 2).reshape(weight.shape)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]
) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_tensor_index(
    writer: gguf.GGUFWriter, config: dict[str, Any], tensors: list[StoredTensor]
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for tensor in tensors:
        name = names[tensor.name.removesuffix(".weight")] + ".weight"
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor.target_type))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, tensor.target_type)
