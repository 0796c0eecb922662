"""Counts and sums over a block of events, which add up from block to block."""

from typing import Any

import numpy as np
from numba import int64
from numba.extending import intrinsic

from cytolake.kernels.jit import kernel


def summed_offsets(points: np.ndarray, centres: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """For each centre, the sum of `point - centre` over the points whose nearest it is."""
    sums = np.zeros(centres.shape)
    _add_offsets(points, centres, nearest, sums)
    return sums


def positive_tallies(values: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Events above the thresholds of each pair of markers, and each marker's sum above its own.

    The counts are a symmetric matrix, whose diagonal counts single markers.
    """
    markers = len(thresholds)
    both, sums = np.zeros((markers, markers), np.int64), np.zeros(markers)
    _add_positives(values, thresholds, both, sums, np.empty(markers, np.uint64))
    return both, sums


@kernel
def _add_offsets(
    points: np.ndarray, centres: np.ndarray, nearest: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(points.shape[0]):
        centre = nearest[row]
        for column in range(points.shape[1]):
            sums[centre, column] += points[row, column] - centres[centre, column]


@kernel
def _add_positives(
    values: np.ndarray, thresholds: np.ndarray, both: np.ndarray, sums: np.ndarray, bits: np.ndarray
) -> None:
    """Takes 64 events at a time, as one word for each marker, so that a pair is one AND."""
    events, markers = values.shape
    for start in range(0, events, 64):
        for marker in range(markers):
            word, total = np.uint64(0), 0.0
            for row in range(start, min(start + 64, events)):
                positive = values[row, marker] > thresholds[marker]
                word = word << np.uint64(1) | np.uint64(positive)
                total += values[row, marker] * positive
            bits[marker] = word
            sums[marker] += total
        for first in range(markers):
            for second in range(markers):
                both[first, second] += _ones(bits[first] & bits[second])


def _count_ones(typing_context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_ones: Any = intrinsic(_count_ones)
