"""The point encoder's three layers and its maximum compiled for the CPU.

It works on one cloud at a time, so that everything stays in the cache. The points of a cloud lie close
together, so most hidden units are zero for all of them, and those units are skipped.
"""

import numpy as np
from numpy.typing import NDArray

from aerograsp.conf.compiled import kernel

from .tile_product import TILE_COLUMNS, TILE_ROWS, product, round_up, transposed


@kernel(fastmath={"reassoc", "nsz"})
def _activate(values: NDArray, bias: NDArray, width: int, active: NDArray) -> NDArray:
    """Add the bias and apply ReLU to [units, points], in place. Return the units that are not all zero."""
    count, zero = 0, values.dtype.type(0)
    for unit in range(len(bias)):
        total, offset = zero, bias[unit]
        for point in range(width):
            value = values[unit, point] + offset
            values[unit, point] = value = zero if value < zero else value
            total += value
        active[count] = unit
        count += total != zero
    return active[:count]


@kernel()
def _connected_units(outgoing: NDArray) -> NDArray:
    """Return the units that have an outgoing weight, and enough others to fill the last tile."""
    weights = np.zeros(outgoing.shape[1], np.int32)
    for row in range(len(outgoing)):
        for unit in range(len(weights)):
            weights[unit] += outgoing[row, unit] != 0
    connected, others = np.nonzero(weights)[0], np.nonzero(weights == 0)[0]
    return np.concatenate((connected, others[: -len(connected) % TILE_ROWS]))


@kernel()
def pool(points: NDArray, valid: NDArray, layers: tuple[NDArray, ...], winners: NDArray | None) -> NDArray:
    """Return the maxima of the last layer, without its bias, over each cloud's valid points.

    `layers` has the weights and biases in order. A cloud with no valid point gives zeros. If `winners` is
    given, it receives the slot of each maximum.
    """
    first, first_bias, second, second_bias, last = layers
    used_1, used_2 = _connected_units(second), _connected_units(last)
    first, first_bias, second_bias = first[used_1], first_bias[used_1], second_bias[used_2]
    second, last = second[used_2][:, used_1], transposed(last[:, used_2].copy())
    clouds, slots = valid.shape
    room, features = round_up(slots, TILE_COLUMNS), last.shape[1]
    maxima, outputs = np.zeros((clouds, features), points.dtype), np.empty((room, features), points.dtype)
    cloud, slot_of = np.empty((3, room), points.dtype), np.empty(room, np.int32)
    hidden_1, hidden_2 = (
        np.empty((len(first), room), points.dtype),
        np.empty((len(second), room), points.dtype),
    )
    axes, units = np.arange(3), np.empty(max(len(first), len(second)), np.int64)
    for c in range(clouds):
        count = 0
        for slot in range(slots):
            if valid[c, slot]:
                slot_of[count] = slot
                count += 1
        if count == 0:
            continue
        width = round_up(count, TILE_COLUMNS)
        slot_of[count:width] = slot_of[0]  # repeating a point leaves a maximum as it is
        for point in range(width):
            for axis in range(3):
                cloud[axis, point] = points[c, slot_of[point], axis]

        product(first, cloud, axes, len(first), width, hidden_1)
        active = _activate(hidden_1, first_bias, width, units)
        product(second, hidden_1, active, len(second), width, hidden_2)
        active = _activate(hidden_2, second_bias, width, units)
        product(hidden_2.T, last, active, count, features, outputs)

        for feature in range(features):
            maxima[c, feature] = outputs[0, feature]
        if winners is not None:
            winners[c] = slot_of[0]
        for point in range(1, count):
            slot = slot_of[point]
            for feature in range(features):
                value, best = outputs[point, feature], maxima[c, feature]
                maxima[c, feature] = value if value > best else best
                if winners is not None:
                    winners[c, feature] = slot if value > best else winners[c, feature]
    return maxima


@kernel()
def winning_points(winners: NDArray, slots: int) -> tuple[NDArray, NDArray]:
    """Return the flat index of each point that wins a maximum, and each winner's place in that list."""
    found, places, count = np.empty(winners.size, np.int64), np.empty_like(winners), 0
    for c in range(len(winners)):
        place_of = np.full(slots, -1)
        for feature in range(winners.shape[1]):
            slot = winners[c, feature]
            if place_of[slot] < 0:
                found[count], place_of[slot] = c * slots + slot, count
                count += 1
            places[c, feature] = place_of[slot]
    return found[:count], places


@kernel(fastmath={"contract"})
def last_layer_gradients(
    places: NDArray, hidden: NDArray, weight: NDArray, grad_out: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the gradients of `hidden` and `weight`. A feature is a weight row times its winner's row."""
    grad_hidden, grad_weight = np.zeros_like(hidden), np.zeros_like(weight)
    for c in range(len(places)):
        for feature in range(len(weight)):
            place, grad = np.uint64(places[c, feature]), grad_out[c, feature]
            for unit in range(weight.shape[1]):
                grad_hidden[place, unit] += grad * weight[feature, unit]
                grad_weight[feature, unit] += grad * hidden[place, unit]
    return grad_hidden, grad_weight
