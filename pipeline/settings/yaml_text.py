"""Reading and writing YAML with ordinary decimal numbers, no duplicate keys, and limits on its size."""

import re
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from typing import Any

import yaml

from aerograsp.pipeline.core.errors import BadInput

MAX_BYTES, _MAX_DEPTH, _MAX_VALUES = 100_000, 12, 10_000


class _Loader(yaml.SafeLoader):
    """A loader that refuses a duplicate key, where plain YAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        names = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if repeats := {name for name in names if names.count(name) > 1}:
            raise yaml.MarkedYAMLError(
                problem=f"{min(repeats)!r} is given twice", problem_mark=node.start_mark
            )
        return node


def _decimal(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | float:
    number = Decimal(node.value.replace("_", ""))
    return int(number) if number == number.to_integral_value() else float(number)


# YAML 1.1 would read 010 as eight, and 2e6 as text. This resolver runs before PyYAML's own.
_NUMBER = re.compile(r"[-+]?\d[\d_]*(\.\d*)?([eE][-+]?\d{1,3})?$")
_Loader.yaml_implicit_resolvers = {
    first: [("!decimal", _NUMBER), *others]
    for first, others in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_constructor("!decimal", _decimal)


class _Dumper(yaml.SafeDumper):
    """A dumper that quotes any text that the loader would take for a number, and puts a list on one line."""

    def represent_other(self, value: Any) -> yaml.Node:
        if is_dataclass(value) and not isinstance(value, type):
            return self.represent_dict(asdict(value))
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=True)


_Dumper.add_implicit_resolver("!decimal", _NUMBER, list("-+0123456789"))
for _type in (list, tuple, None):  # None stands for every type that has no other representer.
    _Dumper.add_representer(_type, _Dumper.represent_other)


def dump_yaml(name: str, value: Any) -> str:
    return yaml.dump({name: value}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=96)


def read_yaml(text: bytes, source: str) -> Any:
    if len(text) > MAX_BYTES:
        raise BadInput(f"{source} is larger than the limit of {MAX_BYTES} bytes")
    try:
        _check_size(text, source)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{source} is not valid YAML: {' '.join(str(error).split())}") from error


def _check_size(text: bytes, source: str) -> None:
    """Measure the document with its aliases expanded, before anything is built from it."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = _MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > _MAX_DEPTH or values > _MAX_VALUES:
            raise BadInput(f"{source} is past the limit of {_MAX_DEPTH} levels or {_MAX_VALUES} values")
