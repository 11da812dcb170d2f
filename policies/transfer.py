"""Starting a network from another one's weights, although it may read more observation terms."""

from dataclasses import asdict

import torch
from torch import Tensor

from .networks.policy import Policy, column_names


class Mismatch(ValueError):
    """The source's weights cannot start the target. The message is a predicate about the source."""


@torch.no_grad()
def transfer_weights(source: Policy, target: Policy) -> None:
    """Make the target act as the source does. A new input gets zero weights, and keeps its normaliser."""
    _require_match(source, target)
    old, new = source.state_dict(), target.state_dict()
    old_inputs, new_inputs = source.input_names(), target.input_names()
    by_column = {"fusion.0.weight": (old_inputs, new_inputs)}
    if source.estimator is not None and target.estimator is not None:
        by_column["estimator.first.weight"] = (
            [old_inputs[column] for column in source.estimator.columns],
            [new_inputs[column] for column in target.estimator.columns],
        )
    for name, (old_names, new_names) in by_column.items():
        new.pop(name).zero_()[:, _places(old_names, new_names)] = old[name]
    for normaliser, terms in target.normalised.items():
        places = _places(column_names(source.normalised.get(normaliser, [])), column_names(terms))
        for name in [name for name in new if name.startswith(f"{normaliser}.")]:
            values = new.pop(name)
            if name in old:
                values[places] = old[name]
    for name, values in new.items():
        values[:] = old.get(name, 0)  # Only a head that serves training can be new.


def _require_match(source: Policy, target: Policy) -> None:
    for name, width in asdict(source.widths).items():
        if width != (wanted := getattr(target.widths, name)):
            raise Mismatch(f"has network.{name}={width}, not {wanted}")
    terms = {term.name: term for term in target.terms}
    for term in source.terms:
        if term.name not in terms:
            raise Mismatch(f"reads the observation {term.name}, which the new policy would not get")
        if term.width != terms[term.name].width:
            raise Mismatch(
                f"reads {term.width} values of the observation {term.name}, which now has"
                f" {terms[term.name].width}"
            )
        if term != terms[term.name]:
            raise Mismatch(f"reads the observation {term.name}, which is now declared in another way")
    if source.estimator_outputs != target.estimator_outputs:
        raise Mismatch(
            f"estimates {source.estimator_outputs} of its teacher's values, and the new student would"
            f" estimate {target.estimator_outputs}"
        )


def _places(old_names: list[str], new_names: list[str]) -> Tensor:
    return torch.tensor([new_names.index(name) for name in old_names], dtype=torch.long)
