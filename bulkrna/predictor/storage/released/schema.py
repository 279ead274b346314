"""Reading skops' files as plain data, without importing the classes that they name."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from zipfile import ZipFile

import numpy as np

from bulkrna.predictor.storage.foreign import load_foreign, placeholder
from bulkrna.predictor.storage.reader import COLLECTIONS, read_array

Node = dict[str, Any]
Converter = Callable[["Saved"], Any]

_KEY_TYPES = {"str": str, "str_": str, "int": int, "int64": int, "float": float}


class Schema:
    """The tree of nodes in one of skops' files.

    Args:
        converter_for: Given a class's path, returns what makes today's object of it. Where it returns None,
            the object is a user's own, and skops loads it.
        needs: The library versions that wrote the file.
    """

    def __init__(
        self, data: bytes, converter_for: Callable[[str], Converter | None], needs: dict[str, str]
    ) -> None:
        self._archive = ZipFile(io.BytesIO(data))
        self._converter_for, self._needs = converter_for, needs
        self.root: Node = json.loads(self._archive.read("schema.json"))

    def read(self, node: Node) -> Any:
        if convert := self._converter_for(_path(node)):
            return convert(Saved(self, node))
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "ListNode" | "TupleNode" | "SetNode" if node["__module__"] == "builtins":
                return COLLECTIONS[node["__class__"]](map(self.read, node["content"]))
            case "DictNode":
                types = [_KEY_TYPES[each["__class__"]] for each in node["key_types"]["content"]]
                items = zip(types, node["content"].items(), strict=True)
                return {key_type(key): self.read(item) for key_type, (key, item) in items}
            case "NdArrayNode" if node["type"] == "numpy":
                array = read_array(self._archive, node["file"])
                return array if node["__class__"] == "ndarray" else array[()]
            case "NdArrayNode":
                return np.array([self.read(item) for item in node["content"]], dtype=object)
            case "BytearrayNode":
                return bytearray(self._archive.read(node["file"]))
        return self._users_own(node)

    def _users_own(self, node: Node) -> Any:
        """Give skops a file of this node alone, with placeholders for our objects inside it."""
        ours: list[Any] = []
        files: set[str] = set()

        def copy(part: Any) -> Any:
            if isinstance(part, list):
                return [copy(item) for item in part]
            if not isinstance(part, dict):
                return part
            if "__loader__" in part and "file" in part:
                files.add(part["file"])
            if (
                "__loader__" in part
                and _path(part).startswith("bulkrna.")
                and self._converter_for(_path(part))
            ):
                ours.append(self.read(part))
                text = {
                    "__loader__": "JsonNode",
                    "__module__": "builtins",
                    "__class__": "str",
                    "is_json": True,
                }
                return text | {"content": json.dumps(placeholder(len(ours) - 1)), "__id__": part["__id__"]}
            return {key: copy(item) for key, item in part.items()}

        with ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("schema.json", json.dumps(copy(node) | {"protocol": self.root["protocol"]}))
            for file in files:
                archive.writestr(file, self._archive.read(file))
        return load_foreign(buffer.getvalue(), ours, self._needs)


class Saved(Mapping[str, Any]):
    """One saved object's attributes, each read when it is asked for."""

    def __init__(self, schema: Schema, node: Node) -> None:
        self._schema = schema
        self._nodes: dict[str, Node] = node.get("content", {}).get("content", {})  # a function has none

    def __getitem__(self, attribute: str) -> Any:
        return self._schema.read(self._nodes[attribute])

    def __contains__(self, attribute: object) -> bool:
        return attribute in self._nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def part(self, attribute: str) -> "Saved":
        """Look inside an attribute that is an object, without making the object."""
        return Saved(self._schema, self._nodes[attribute])

    def parts(self, attribute: str) -> list["Saved"]:
        """Do as `part` for each object in a list, or each value of a dictionary."""
        content = self._nodes[attribute]["content"]
        return [
            Saved(self._schema, node) for node in (content.values() if isinstance(content, dict) else content)
        ]

    def without(self, *attributes: str) -> dict[str, Any]:
        return {name: self[name] for name in self if name not in attributes}


def _path(node: Node) -> str:
    return f"{node['__module__']}.{node['__class__']}"
