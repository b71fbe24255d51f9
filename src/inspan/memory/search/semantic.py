"""A small embedding model, run with ONNX Runtime."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from inspan import BadCall, InspanError
from inspan._extras import install_command
from inspan.memory.search.index import Index

try:
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer, Truncation
except ImportError as error:
    raise BadCall(f"semantic search needs {error.name}; install it with: {install_command('semantic')}") from None

_WEIGHTS = "onnx/model_quantized.onnx"
_MAX_TOKENS = 256


class Embedder:
    def __init__(self, name: str) -> None:
        self._name = name
        try:
            tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json"))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            options = onnxruntime.SessionOptions()
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = onnxruntime.InferenceSession(_fetch(name, _WEIGHTS), options, ["CPUExecutionProvider"])
        except Exception as error:  # These libraries share no narrower type.
            reason = str(error).partition("\n")[0]
            raise InspanError(
                f"the model {name} cannot be loaded ({reason}). Its first use needs the network; "
                f"or set INSPAN_EMBEDDING_MODEL to a folder that holds tokenizer.json and {_WEIGHTS}"
            ) from None

    def nearest(self, index: Index, text: str, count: int, also: Iterable[int]) -> dict[int, float]:
        """The cosine to `text` of the `count` nearest chunks and of those in `also`. It is always above 0."""
        rows = index.vectors(self._name, lambda title, chunk: self._embed(_titled(title, chunk)))
        if not rows:
            return {}
        matrix = numpy.frombuffer(b"".join(vector for _, vector in rows), numpy.float32).reshape(len(rows), -1)
        cosines = matrix @ numpy.frombuffer(self._embed(text), numpy.float32)
        wanted = {*also, *(rows[row][0] for row in numpy.argsort(-cosines)[:count])}
        return {chunk: max(float(c), 1e-4) for (chunk, _), c in zip(rows, cosines, strict=True) if chunk in wanted}

    def _embed(self, text: str) -> bytes:
        # One text at a time: a quantised model's result would otherwise depend on the rest of the batch.
        ids = numpy.array([self._tokenizer.encode(text[: 20 * _MAX_TOKENS].encode(errors="replace").decode()).ids])
        known = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        tokens = self._session.run(None, {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()})
        vector = tokens[0][0].mean(axis=0)
        return bytes((vector / numpy.linalg.norm(vector)).astype(numpy.float32).data)


load = cache(Embedder)


def _titled(title: str, chunk: str) -> str:
    return chunk if title in chunk else f"{title}\n{chunk}"


def _fetch(model: str, file: str) -> str:
    if Path(model).is_dir():
        return str(Path(model, file))
    cached = try_to_load_from_cache(model, file)
    return cached if isinstance(cached, str) else hf_hub_download(model, file)
