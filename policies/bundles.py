"""An export holds each of two packages as one file, so that a robot needs nothing of aerograsp installed."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

_RUNTIME_PACKAGE, _RUNTIME_MODULE = "aerograsp.policies.runtime", "aerograsp_runtime"


def bundled(package: str) -> bytes:
    """Join a package's modules, each after those that it imports. No two may define the same name."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name(package).glob("*.py"))}
    imports = {name: _relative_imports(source) for name, source in sources.items()}
    order = TopologicalSorter({name: [str(node.module) for node in nodes] for name, nodes in imports.items()})
    parts = []
    for name in dict.fromkeys(["__init__", *order.static_order()]):
        lines = sources[name].splitlines(keepends=True)
        for node in reversed(imports[name]):
            del lines[node.lineno - 1 : node.end_lineno]
        parts.append("".join(lines))
    return "\n\n".join(parts).replace(f"from {_RUNTIME_PACKAGE} ", f"from {_RUNTIME_MODULE} ").encode()


def _relative_imports(source: str) -> list[ast.ImportFrom]:
    return [node for node in ast.parse(source).body if isinstance(node, ast.ImportFrom) and node.level]
