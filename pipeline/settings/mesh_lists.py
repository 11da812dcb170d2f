"""Reading the value of `object.meshes`, which is a path or a list of paths and entries."""

from collections.abc import Callable
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aerograsp.pipeline.core.errors import BadInput, require

from .declarations import check_bounds
from .schema import MeshEntry


def listed_entries(value: Any) -> list[MeshEntry]:
    """Return an entry for each file or folder that the value names."""
    entries = []
    for item in _items(value):
        fields = dict(item) if isinstance(item, dict) else {"file": item}
        file = fields.pop("file", None)
        require(
            isinstance(file, str) and file.isprintable() and bool(file),
            f"each entry of object.meshes needs a path, and {item!r} has none",
        )
        # OmegaConf would expand this text, even to environment variables.
        require("${" not in str(fields), f"the entry of object.meshes for {file} cannot be {fields}")
        try:
            entry: Any = OmegaConf.to_object(OmegaConf.merge(MeshEntry(""), fields))
        except (OmegaConfBaseException, TypeError) as error:
            raise BadInput(f"the entry of object.meshes for {file}: {str(error).splitlines()[0]}") from error
        entry.file = file
        check_bounds(entry, f"object.meshes[{file}]")
        entries.append(entry)
    return entries


def with_paths(value: Any, change: Callable[[str], str]) -> list[Any]:
    """Return the value as a list, with each path changed. What is malformed is left for `listed_entries`."""

    def changed(item: Any) -> Any:
        if isinstance(item, dict) and isinstance(item.get("file"), str):
            return item | {"file": change(item["file"])}
        return change(item) if isinstance(item, str) else item

    return list(map(changed, _items(value)))


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
