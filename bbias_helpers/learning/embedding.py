"""Sentence embeddings from an ONNX model, each computed once and then kept in the user's cache."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..reading.datasets import cache_folder
from ..tables import DataError

SUGGESTED = "Xenova/all-MiniLM-L6-v2"
STORE = "embeddings_v1.sqlite"  # one table, `vectors`: a `key` and its `vector` of little-endian float32
TRUNCATION = {"max_length": 256, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
TOKENS_AT_ONCE = 2048


def _files(name: str) -> list[Path]:
    """Return the paths of a model's network and tokenizer, in a folder or downloaded from Hugging Face."""
    from huggingface_hub import hf_hub_download

    folder = Path(name).expanduser()
    if folder.is_dir():
        inner = folder / "onnx" if (folder / "onnx").is_dir() else folder
        return [inner / "model.onnx", folder / "tokenizer.json"]
    return [Path(hf_hub_download(name, file)) for file in ("onnx/model.onnx", "tokenizer.json")]


class Embedding:
    """Turns texts into the mean of their first 256 tokens' vectors, at unit length.

    Attributes
    ----------
    name : str
        The model's folder, or its name on Hugging Face.
    checksum : str
        The SHA-256 of its two `files`.
    """

    def __init__(self, name: str | Path) -> None:
        if not all(map(find_spec, ["onnxruntime", "tokenizers", "huggingface_hub"])):
            raise DataError(
                '`embedding` needs an extra. In the project folder, run: pip install ".[embedding]"'
            )
        self.name = str(name)
        digest = hashlib.sha256()
        try:
            self.files = _files(self.name)
            for path in self.files:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        except (OSError, ValueError) as error:
            raise self._refusal(error) from None
        self.checksum = digest.hexdigest()

    def _refusal(self, error: Exception) -> DataError:
        """Return the one-line error for a model that cannot be found or run."""
        cause = " ".join(str(error).split())
        return DataError(
            f"The model {self.name!r} cannot be used ({cause:.300}). Set `embedding` to a folder, or a model "
            f"on Hugging Face, that has tokenizer.json and onnx/model.onnx, such as {SUGGESTED}."
        )

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        """The tokenizer and the network, loaded."""
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer

        network_file, tokenizer_file = self.files
        described = json.loads(tokenizer_file.read_bytes()) | {"padding": None, "truncation": TRUNCATION}
        tokenizer: Any = Tokenizer.from_str(json.dumps(described))
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, which transformers does not allow yet
            tokenizer = tokenizer.compile()
        options = SessionOptions()
        options.log_severity_level = 4  # it would print each error as well as raise it
        return tokenizer, InferenceSession(network_file, options, providers=["CPUExecutionProvider"])

    def _vectors(self, ids: np.ndarray) -> np.ndarray:
        """Run the network on rows of token ids. Returns a vector of unit length for each row."""
        _, network = self._model
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        # onnxruntime refuses an input that the network does not take, and names any that is missing.
        taken = {one.name: inputs[one.name] for one in network.get_inputs() if one.name in inputs}
        vectors = network.run(None, taken)[0]
        if vectors.ndim == 3:
            vectors = vectors.mean(axis=1)
        if vectors.shape[:-1] != (len(ids),):
            raise ValueError("its first output is not a vector for each token or text")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ValueError("it gives vectors that are zero or not finite")
        return vectors / lengths

    def _computed(self, texts: dict[str, str]) -> Iterator[dict[str, bytes]]:
        """Embed the texts of a {cache key: text} mapping, and yield {cache key: vector} for a few at a time.

        Each vector is the bytes of its float32 numbers, as the cache stores it.
        """
        try:
            tokenizer, _ = self._model
            encodings = tokenizer.encode_batch(list(texts.values()))
            tokens = pd.Series([encoding.ids or [0] for encoding in encodings], list(texts))
            # Texts of one length go together, so that no vector depends on padding.
            for length, alike in tokens.groupby(tokens.map(len)):
                size = TOKENS_AT_ONCE // length
                for start in range(0, len(alike), size):
                    part = alike.iloc[start : start + size]
                    vectors = self._vectors(np.array(part.tolist(), dtype=np.int64)).astype("<f4")
                    yield dict(zip(part.index, map(bytes, vectors), strict=True))
        except Exception as error:  # neither onnxruntime nor tokenizers has a narrower class
            raise self._refusal(error) from None

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row of numbers for each text. Only those texts that the cache lacks are computed."""
        from tqdm.auto import tqdm

        keys = [hashlib.sha256(f"{self.checksum}{text}".encode()).hexdigest() for text in texts]
        found: dict[str, bytes] = {}
        path = cache_folder() / STORE
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as store:
                store.execute("create table if not exists vectors (key text primary key, vector blob)")
                for key in keys:
                    found.update(store.execute("select key, vector from vectors where key = ?", [key]))
                new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
                with tqdm(total=len(new), desc="Embedding", unit=" texts", leave=False, delay=1) as bar:
                    for vectors in self._computed(new) if new else []:
                        store.executemany("insert or ignore into vectors values (?, ?)", vectors.items())
                        store.commit()
                        found |= vectors
                        bar.update(len(vectors))
        except (OSError, sqlite3.Error) as error:
            raise DataError(
                f"{path}: Embeddings cannot be kept there ({error}). "
                "Delete it, or set BBIAS_CACHE to a folder that can be written."
            ) from None
        return np.array([np.frombuffer(found[key], "<f4") for key in keys], dtype=float)
