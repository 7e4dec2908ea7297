"""Lets the taggers over one frozen encoder share its graph, so that a new list of types needs no new trace.

The shared graph takes a linear head as an input. It has a fixed number of slots for types, and those that a tagger does
not fill are ruled out.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfner.core.tracing import traced
from tfner.models.network import Network
from tfner.tagging.finder import Finder

_SLOTS = (64, 256, 1024)


class SharedGraphs:
    """The graphs of an encoder. `new_network` makes a network with that encoder and a linear head for some types."""

    def __init__(self, new_network: Callable[[Sequence[str]], Network], unknown_scripts: Sequence[str]) -> None:
        self.new_network = new_network
        self.unknown_scripts = unknown_scripts
        self.with_slots = functools.cache(self._with_slots)
        self.find = functools.cache(self._trace_find)

    def _with_slots(self, slots: int) -> Finder:
        return Finder(self.new_network([str(slot) for slot in range(slots)]), (), self.unknown_scripts)

    def _trace_find(self, slots: int, xla: bool) -> Callable:
        finder = self.with_slots(slots)
        network = finder.network

        def find(kernel: tf.Tensor, bias: tf.Tensor, *arguments: Any) -> Any:
            def outputs_of(words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
                return finder.outputs_with(lambda states: tf.nn.bias_add(states @ kernel, bias), words, lengths)

            return finder.find_with(outputs_of, xla, *arguments)

        width = network.head.width
        return traced(find, tf.TensorSpec([network.encoder.size, width]), tf.TensorSpec([width]), *finder.find_specs())


class SharedFinder(Finder):
    """Finds entities through the shared graph. Its network's head must not change afterwards."""

    def __init__(self, network: Network, graphs: SharedGraphs) -> None:
        super().__init__(network, (), graphs.unknown_scripts)
        self._graphs = graphs
        self._slots = next(slots for slots in _SLOTS if slots >= len(network.head.types))
        matrix = network.head.matrix_for(graphs.with_slots(self._slots).network.head)
        self._weights = tf.constant(matrix[:-1]), tf.constant(matrix[-1])

    def _trace_find(self, xla: bool, has_outputs: bool) -> Callable:
        if has_outputs:
            return super()._trace_find(xla, has_outputs)
        return functools.partial(self._graphs.find(self._slots, xla), *self._weights)
