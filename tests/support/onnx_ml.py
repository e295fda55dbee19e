"""Models of one ai.onnx.ml operator, and random trees for them."""

import numpy as np
import onnxruntime
from onnx import ValueInfoProto, helper

import onert_py

FEATURES = 4
THRESHOLDS = [-1.0, 0.0, 0.5, 1.0, 2.0, np.inf, -np.inf]
COMPARISONS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def ml_model(code, inputs, opset=3, **attributes):
    """The first axis of each input is dynamic."""
    names, outputs = [f"x{at}" for at in range(len(inputs))], ["label", "y"] if "Classifier" in code else ["y"]
    infos = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]])
        for name, x in zip(names, inputs)
    ]
    node = helper.make_node(code, names, outputs, domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], "g", infos, [ValueInfoProto(name=name) for name in outputs])
    imports = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()


def assert_ml_matches_onnx_runtime(code, inputs, backend, **attributes):
    model, feed = ml_model(code, inputs, **attributes), {f"x{at}": x for at, x in enumerate(inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    expected = onnxruntime.InferenceSession(model, options).run(None, feed)
    session = onert_py.Session(model, backend)
    for got, want in zip(session.run(feed), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5)
    return session


def tree_samples(rng, count=60):
    """They meet the thresholds exactly, and some are missing."""
    return rng.choice([*THRESHOLDS, -0.0, 0.7, -3, np.nan], (count, FEATURES)).astype(np.float32)


def random_trees(rng, prefix, targets_of, lowest_weight=-1, count=5):
    """The attributes of the older form. `targets_of(tree)` gives the targets of one leaf of that tree."""
    nodes, votes = [], []

    def grow(tree, number, depth):
        """Returns the next free number."""
        if not depth or rng.random() < 0.15:
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            weights = rng.integers(lowest_weight * 16, 16, 8) / 64 + 1 / 128  # their sums are exact
            votes.extend((tree, number, int(target), weight) for target, weight in zip(targets_of(tree), weights))
            return number + 1
        test = str(rng.choice(COMPARISONS)), rng.integers(FEATURES), rng.choice(THRESHOLDS), rng.integers(2)
        second = grow(tree, number + 1, depth - 1)
        nodes.append((tree, number, *test, *rng.permutation([number + 1, second])))
        return grow(tree, second, depth - 1)

    for tree in range(count):
        grow(tree, 0, 4)
    nodes.sort()
    names = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    attributes = {f"nodes_{name}": column for name, column in zip(names.split(), zip(*nodes))}
    return attributes | {
        f"{prefix}_{name}": x for name, x in zip(("treeids", "nodeids", "ids", "weights"), zip(*votes))
    }
