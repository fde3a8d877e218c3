"""Times TVM's `rewrite` on the `fuse` workload. Run it with a Python whose TVM still has Relay.

The graph is a chain of relu(add(conv(x, const), const)), with a skip connection after every second
block. One pass fuses each block into one call. Building the graph is not timed.
"""

import argparse
import statistics
import threading
import time
from collections import Counter
from typing import Any

import numpy as np
import tvm
from tvm import relay
from tvm.relay.dataflow_pattern import DFPatternCallback, is_constant, is_op, rewrite, wildcard


class Fuse(DFPatternCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(rewrite_once=True)
        self.operands = [wildcard(), is_constant(), is_constant()]
        x, weight, bias = self.operands
        self.pattern = is_op("nn.relu")(is_op("add")(is_op("nn.conv2d")(x, weight), bias))
        self.fused = tvm.ir.Op.get("fused")

    def callback(self, pre: Any, post: Any, node_map: Any) -> Any:
        return relay.Call(self.fused, [node_map[operand][0] for operand in self.operands])


def chain(blocks: int) -> Any:
    value = skip = relay.var("x", shape=(1, 8, 8, 16))
    weight = tvm.nd.array(np.zeros((8, 8, 1, 1), "float32"))
    bias = tvm.nd.array(np.zeros(16, "float32"))
    for block in range(blocks):
        convolved = relay.nn.conv2d(value, relay.Constant(weight))
        value = relay.nn.relu(relay.add(convolved, relay.Constant(bias)))
        if block % 2:
            value = skip = relay.add(value, skip)
    return value


def count_operators(root: Any) -> Counter[str]:
    nodes: list[Any] = []
    relay.analysis.post_order_visit(root, nodes.append)
    return Counter(node.op.name for node in nodes if isinstance(node, relay.Call))


def measure(blocks: int, rounds: int) -> None:
    graph, times = chain(blocks), []
    for _ in range(rounds):
        callback = Fuse()
        start = time.perf_counter_ns()
        result = rewrite(callback, graph)
        times.append(time.perf_counter_ns() - start)
        assert count_operators(result) == Counter(fused=blocks, add=blocks // 2)
        del result
    operators = count_operators(graph).total()
    each = statistics.median(times) / operators
    print(f"TVM {tvm.__version__}, {operators} operators: {each:.0f} ns per operator", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blocks", type=int, nargs="*", default=[3000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    relay.op.op.register("fused", "A fused block.")
    tvm.ir.Op.get("fused").set_num_inputs(3)
    tvm.ir.Op.get("fused").add_type_rel("Identity")
    threading.stack_size(1 << 30)  # TVM recurses on the graph's depth.
    for blocks in options.blocks:
        thread = threading.Thread(target=measure, args=(blocks, options.rounds))
        thread.start()
        thread.join()


if __name__ == "__main__":
    main()
