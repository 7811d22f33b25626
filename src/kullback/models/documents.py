"""Reading the text to compare on: strings, plain files, JSON Lines and the built-in text."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

type Message = dict[str, Any]
_JSON = (".jsonl", ".ndjson", ".json")
_FILE_NAME = re.compile(r"[\w~./\\-]+\.(txt|jsonl)")
_MOST_BYTES = 10**9
_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True)
class Document:
    """Plain text, or the messages of a conversation."""

    name: str
    content: str | list[Message]

    @property
    def is_chat(self) -> bool:
        return not isinstance(self.content, str)


@dataclass(frozen=True)
class Text:
    """The documents of a comparison, and what to call them together."""

    name: str
    documents: list[Document]

    def sha256(self) -> str:
        """A digest of the content, whatever the files are called."""
        digest = hashlib.sha256()
        for document in self.documents:
            digest.update(json.dumps(document.content, sort_keys=True, default=str).encode())
        return digest.hexdigest()


def read_text(given: Any) -> Text:
    """A string is text, a path is a file, a dict is a JSON Lines record; or a list of those."""
    if given is None:
        return _built_in()
    if hasattr(given, "columns"):  # iterating a data frame would give the columns' names
        raise TypeError('text must be one column of the table, as in table["text"]')
    single = isinstance(given, str | bytes | os.PathLike | Mapping) or not isinstance(
        given, Iterable
    )
    items = [given] if single else list(given)
    if _is_conversation(items):
        items = [items]
    documents = [
        document
        for number, item in enumerate(items, 1)
        for document in _documents(item, f"text {number}")
        if document.is_chat or str(document.content).strip()
    ]
    paths = [Path(item).name for item in items if isinstance(item, os.PathLike)]
    name = ", ".join(paths) if 0 < len(paths) == len(items) <= 3 else "the given text"
    if not documents:
        raise ValueError(f"{name} is empty: there is nothing to score")
    return Text(name, documents)


def _built_in() -> Text:
    entries = sorted((files(__package__) / "texts").iterdir(), key=lambda entry: entry.name)
    documents = [
        Document(entry.name.removesuffix(".txt"), entry.read_text("utf-8").rstrip())
        for entry in entries
    ]
    return Text("the built-in text", documents)


def _documents(item: Any, name: str) -> Iterator[Document]:
    if isinstance(item, os.PathLike):
        yield from _read_file(Path(item).expanduser())
    elif isinstance(item, str) and _names_a_file(item):
        raise ValueError(f"a string is scored as text; to read the file, pass Path({item!r})")
    elif isinstance(item, str | Mapping | list):
        yield _record(item, name)
    else:
        raise TypeError(f"{name} must be a string, a Path or messages, not {type(item).__name__}")


def _names_a_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or ("." in text and os.path.isfile(text))  # noqa: PTH113


def _read_file(path: Path) -> Iterator[Document]:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is over the limit of 1 GB; use a part of it")
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8 ({error})") from error
    if path.suffix.lower() not in _JSON:
        yield Document(path.name, content.rstrip())
        return
    for line, value in _json_values(path, content):
        place = f"{path.name}:{line}"
        if isinstance(value, list) and not _is_conversation(value):
            yield from (_record(each, f"{place}[{index}]") for index, each in enumerate(value))
        else:
            yield _record(value, place)


def _json_values(path: Path, content: str) -> Iterator[tuple[int, Any]]:
    """Each value and the line that it starts on, which serves JSON and JSON Lines alike."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NOT_SPACE.search(content, end):
        line += content.count("\n", start, start := found.start())
        try:
            value, end = decoder.raw_decode(content, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"{path.name}:{line} is not JSON or JSON Lines: {error}") from error
        yield line, value


def _is_conversation(items: list[Any]) -> bool:
    return any(isinstance(item, Mapping) and "role" in _lower_keys(item) for item in items[:1])


def _record(record: Any, place: str) -> Document:
    name, content = place, record
    if isinstance(record, Mapping):
        fields = _lower_keys(record)
        name = str(fields.get("id", place))
        content = fields.get("messages") or fields.get("text")
        if content is None and "text" in fields:  # how data frames write an empty cell
            content = ""
    if isinstance(content, list) and content:
        return Document(name, [_message(message, place) for message in content])
    if isinstance(content, str):
        return Document(name, _whole(content, place))
    found = f"the keys {list(record)}" if isinstance(record, Mapping) else repr(record)
    raise ValueError(f'{place} needs a string "text" or a list of "messages", but has {found}')


def _message(message: Any, place: str) -> Message:
    fields = _lower_keys(message) if isinstance(message, Mapping) else {}
    role = str(fields.get("role")).strip().lower()
    if role not in _ROLES or (fields.get("content") is None and "tool_calls" not in fields):
        raise ValueError(
            f'{place}: each message needs "content" and a "role" ({", ".join(_ROLES)}), '
            f"but one is {str(message)[:80]}"
        )
    return {**fields, "role": role, "content": _whole(_words(fields.get("content"), place), place)}


def _words(content: Any, place: str) -> str:
    """Content in parts is joined, since many templates would print the list itself."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, Mapping) else part for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{place}: a message must hold text alone, not {str(content)[:80]}")
    return "".join(map(str, texts))


def _whole(content: str, place: str) -> str:
    """JSON can hold one half of an emoji, which no tokenizer takes."""
    if half := _SURROGATE.search(content):
        raise ValueError(f"{place} has half of a character, {half[0]!a}; remove it")
    return content


def _lower_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in record.items()}
