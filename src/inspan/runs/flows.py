"""A workflow as it is stored: a function's address, and its arguments as JSON."""

from __future__ import annotations

import inspect
import json
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from inspan.core.model.errors import BadCall
from inspan.core.model.values import annotation, digest, from_json, from_text, signature, to_json
from inspan.core.run import Run

_OWN_CODE = tuple(str(Path(__file__).parents[1] / part) for part in ("core", "launch", "runs", "cli", "_threads.py"))
_PLUMBING = (*_OWN_CODE, str(Path(inspect.__file__).parent / "asyncio"), "<frozen ")
_loading = ContextVar("inspan_loading", default=False)


@dataclass(frozen=True)
class Flow:
    address: str
    function: Callable[..., Awaitable[Any]]

    @classmethod
    def load(cls, flow: str | Callable[..., Awaitable[Any]], cwd: Path | None = None) -> Flow:
        """From `file.py`, `file.py:function` or `module:function`, or from a function at the top of a module."""
        if _loading.get():
            raise BadCall(
                'a workflow\'s file starts a run as it is imported; put that under `if __name__ == "__main__":`'
            )
        text, cwd = flow if isinstance(flow, str) else _address_of(flow), cwd or Path.cwd()
        source, _, name = text.rpartition(":") if ":" in text and not Path(text).is_file() else (text, "", "main")
        if source.endswith(".py") or "/" in source or Path(source).is_file() or source == text:
            path = cwd / source
            if not path.is_file():
                raise BadCall(f"there is no workflow file {source}; give file.py, file.py:function or module:function")
            source, module = str(path), _imported(source, lambda: _run_file(path, path.read_bytes()))
        else:
            if not source.startswith("inspan."):  # A shipped workflow must run none of the project's code.
                _search_first(cwd)
            module = _imported(source, lambda: import_module(source))
        function = getattr(module, name, None)
        if not inspect.iscoroutinefunction(function) or not signature(function).parameters:
            raise BadCall(f"{source} has no `async def {name}(run, ...)`; write one, or name another with :function")
        return cls(f"{source}:{name}", function)

    @property
    def label(self) -> str:
        source, _, name = self.address.rpartition(":")
        return Path(source).stem if name == "main" and "/" in source else name

    def parse(self, words: Iterable[str]) -> dict[str, Any]:
        """`NAME=VALUE` words, converted by the function's annotations."""
        values: dict[str, Any] = {}
        for word in words:
            name, equals, text = word.partition("=")
            name = name.replace("-", "_")
            if not equals or name in values:
                raise BadCall(f"cannot read the argument {word!r}; give each once, as NAME=VALUE. {self._usage}")
            values[name] = self._converted(name, from_text, text)
        return values

    def encode(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: json.loads(self._converted(name, to_json, value)) for name, value in values.items()}

    def decode(self, encoded: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: self._converted(name, from_json, json.dumps(value)) for name, value in encoded.items()}
        try:
            signature(self.function).bind(Run, **values)
        except TypeError as error:
            raise BadCall(f"{error}. {self._usage}") from None
        return values

    def _converted(self, name: str, convert: Callable[[Any, Any], Any], value: object) -> Any:
        rest = next((it for it in self._parameters.values() if it.kind is it.VAR_KEYWORD), None)
        parameter = self._parameters.get(name, rest)
        if parameter is None:
            raise BadCall(f"there is no argument {name!r}. {self._usage}")
        kind = annotation(self.function, parameter.annotation)
        if kind is Any and type(parameter.default) in (bool, int, float):
            kind = type(parameter.default)
        try:
            return convert(value, kind)
        except ValueError as error:
            raise BadCall(f"{name}={value!s:.200} does not fit: {error}. {self._usage}") from None

    @property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(list(signature(self.function).parameters.items())[1:])

    @property
    def _usage(self) -> str:
        return f"{self.label} takes: {', '.join(map(str, self._parameters.values())) or 'no arguments'}"


def user_traceback(error: BaseException) -> str:
    """The error as Python shows it, less the frames of inspan's base and of asyncio."""
    report = traceback.TracebackException.from_exception(error)
    parts = [report]
    while parts:
        part = parts.pop()
        if frames := [frame for frame in part.stack if not frame.filename.startswith(_PLUMBING)]:
            part.stack = traceback.StackSummary.from_list(frames)
        elif isinstance(error, SyntaxError | ImportError):
            part.stack = traceback.StackSummary()
        parts += filter(None, (part.__cause__, part.__context__, *(part.exceptions or ())))
    return "".join(report.format()).rstrip()


def _address_of(function: Callable[..., object]) -> str:
    """`__main__` and a workflow file's module are names that no other process can import."""
    source = function.__module__
    if source.startswith("__") and not (source := getattr(sys.modules[source], "__file__", None) or "").endswith(".py"):
        raise BadCall(f"{function.__qualname__} is in no file, so no later process could resume it; save it in one")
    return f"{source}:{function.__qualname__}"


def _imported(source: str, load: Callable[[], ModuleType]) -> ModuleType:
    token = _loading.set(True)
    try:
        return load()
    except BadCall:
        raise
    except (Exception, SystemExit) as error:
        raise BadCall(f"cannot load {source}; mend this and run it again:\n{user_traceback(error)}") from None
    finally:
        _loading.reset(token)


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Not an import: cached bytecode misses an edit of the same size within the same second."""
    _search_first(path.parent)
    name = f"__flow_{path.stem.replace('.', '_')}_{digest(str(path))[:8]}__"
    if getattr(script := sys.modules["__main__"], "__file__", None) == str(path):
        return sys.modules.setdefault(name, script)
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _search_first(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
