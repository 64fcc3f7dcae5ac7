"""Embeds sentences with all-MiniLM-L6-v2, as one graph on the best device present.

pip install huggingface_hub safetensors "tokenizers>=1"
python examples/embed.py "A cat sleeps." "The kitten naps." "Rates rose again."
"""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

import gpukern

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = ["config.json", "sentence_bert_config.json", "tokenizer.json", "model.safetensors"]
BATCH = 64
# The type and the block for weights with a row for each output: one scale a row, or one for 128.
QUANTIZED = {
    "int8": (np.int8, (1, None)),
    "float8": (ml_dtypes.float8_e4m3fn, (1, None)),
    "int4": (ml_dtypes.int4, (1, 128)),
}


@gpukern.elementwise
def hide_padding(mask):
    return np.where(mask > 0, 0, -np.inf)


def encoder(
    weights: Mapping[str, np.ndarray],
    dtype: DTypeLike,
    heads: int = 12,
    eps: float = 1e-12,
    quantized: str | None = None,
) -> Callable[[np.ndarray, np.ndarray], gpukern.Result]:
    """Uploads a BERT's weights, which are named as in its model.safetensors.

    The result takes token ids and a mask, both (texts, length). Its value is a float32 vector of
    length 1 for each text.
    """

    def upload(*names):
        """The weight and bias of these layers, stacked so that one product does them all."""
        return [
            gpukern.to_device(np.concatenate([weights[f"{n}.{part}"] for n in names]).astype(dtype))
            for part in ("weight", "bias")
        ]

    def linear(*names):
        weight, bias = upload(*names)
        if quantized:
            narrow, block = QUANTIZED[quantized]
            weight = gpukern.quantize(weight, narrow, block=block)
        return lambda x, **epilogue: gpukern.matmul(x, weight.T, bias=bias, **epilogue).value

    def norm(name):
        weight, bias = upload(name)
        return lambda x: gpukern.layer_norm(x, weight, bias, eps=eps).value

    def block(name):
        project = linear(*(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        mix = linear(f"{name}.attention.output.dense")
        expand, shrink = linear(f"{name}.intermediate.dense"), linear(f"{name}.output.dense")
        norm1, norm2 = norm(f"{name}.attention.output.LayerNorm"), norm(f"{name}.output.LayerNorm")

        def forward(x, padding):
            texts, length, _ = x.shape
            q, k, v = project(x).reshape(texts, length, 3, heads, -1).transpose(2, 0, 3, 1, 4)
            # Attention writes through a view, which leaves each token's heads side by side.
            attended = gpukern.empty(x.shape, dtype, device=x.device)
            by_head = attended.reshape(texts, length, heads, -1).transpose(0, 2, 1, 3)
            gpukern.attention(q, k, v, bias=padding, out=by_head)
            x = norm1(mix(attended, residual=x))
            return norm2(shrink(expand(x, activation="gelu"), residual=x))

        return forward

    words, positions, token_types = (
        weights[f"embeddings.{table}_embeddings.weight"]
        for table in ("word", "position", "token_type")
    )
    words = gpukern.to_device(words.astype(dtype))
    positions = gpukern.to_device((positions + token_types[0]).astype(dtype))
    first_norm = norm("embeddings.LayerNorm")
    depth = sum(name.endswith("intermediate.dense.weight") for name in weights)
    blocks = [block(f"encoder.layer.{index}") for index in range(depth)]
    to_unit_length = gpukern.to_device(np.full(words.shape[1], words.shape[1] ** -0.5, np.float32))

    @gpukern.graph
    def encode(ids, mask):
        mask = mask.astype(dtype)
        padding = hide_padding(mask[:, None, None, :])
        x = first_norm(words[ids] + positions[: ids.shape[1]])
        for forward in blocks:
            x = forward(x, padding)
        # The sum over a text's tokens points the same way as their mean.
        sums = gpukern.matmul(mask[:, None, :], x, out_dtype=np.float32).value[:, 0]
        return gpukern.rms_norm(sums, to_unit_length, eps=1e-12)

    return encode


def load(
    model: str = MODEL, dtype: DTypeLike = np.float32, quantized: str | None = None
) -> Callable[[Sequence[str]], np.ndarray]:
    """A function from sentences to their vectors. `model` is a folder, or a name on the hub."""
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file
    from tokenizers import Padding, Tokenizer, Truncation

    folder = Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=FILES))
    config, limits = (json.loads((folder / name).read_text()) for name in FILES[:2])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.truncation = Truncation(limits["max_seq_length"])
    tokenizer.padding = Padding(pad_to_multiple_of=16)  # Fewer shapes need fewer recordings.
    tokenize = tokenizer.compile().encode_batch
    weights = load_file(folder / "model.safetensors")
    encode = encoder(
        weights, dtype, config["num_attention_heads"], config["layer_norm_eps"], quantized
    )

    def embed(sentences: Sequence[str]) -> np.ndarray:
        vectors = np.empty((len(sentences), config["hidden_size"]), np.float32)
        for first in range(0, len(sentences), BATCH):
            texts = tokenize(list(sentences[first : first + BATCH]))
            ids = np.array([text.ids for text in texts])
            mask = np.array([text.attention_mask for text in texts])
            vectors[first : first + BATCH] = encode(ids, mask).value
        return vectors

    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints each sentence's cosine with the first.")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on the model hub")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16"])
    parser.add_argument("--quantized", choices=QUANTIZED, help="the type of the layers' weights")
    arguments = parser.parse_args()
    vectors = load(arguments.model, arguments.dtype, arguments.quantized)(arguments.sentences)
    for cosine, sentence in zip(vectors @ vectors[0], arguments.sentences, strict=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
