"""The operators of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from packaging.version import Version

import onert_py
from onert_py.errors import ExecutionError, ModelError, UnsupportedError
from tests.support.onnx_ml import assert_ml_matches_onnx_runtime, ml_model, random_trees, tree_samples

pytestmark = pytest.mark.skipif(
    Version(onnxruntime.__version__) < Version("1.32"), reason="older ONNX Runtimes may have other quirks"
)
LABELS = [5, 9, 2, 7]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]
X = np.random.default_rng(0).standard_normal((20, 4), np.float32)
GAPS = np.float32([[0, 0, 0], [1, np.nan, -2], [-1, -3, -2], [np.nan, 2, 0.5]])
WHOLE = np.int64([[3, 0, -7], [1, 3, 40]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def numbers(rng, count, scale=0.3):
    return (rng.standard_normal(count) * scale).tolist()


def base_values(count):
    return {"base_values": [0.125, -0.25, 0.5][:count]} if count else {}


def voting(kind, rng, count):
    return {
        "first": lambda tree: [0],
        "second": lambda tree: [1],
        "all": lambda tree: range(count),
        "by tree": lambda tree: [tree % count],
        "by leaf": lambda tree: [rng.integers(count)],
    }[kind]


@pytest.mark.parametrize(
    ("classes", "votes", "lowest", "bases", "transform"),
    [
        *((2, "first", low, bases, each) for low, bases in ((0, 0), (-1, 1)) for each in TRANSFORMS[:3]),
        *((2, votes, -1, bases, "LOGISTIC") for votes in ("second", "all") for bases in (0, 1, 2)),
        (2, "first", -1, 2, "NONE"),
        (2, "by leaf", -1, 0, "NONE"),
        (1, "all", -1, 1, "NONE"),
        *((3, "all", 0, 0, each) for each in TRANSFORMS),
        (3, "by tree", -1, 3, "SOFTMAX"),
        (3, "by leaf", -1, 0, "SOFTMAX_ZERO"),
    ],
)
@pytest.mark.slow
def test_tree_classifiers(rng, classes, votes, lowest, bases, transform):
    trees = random_trees(rng, "class", voting(votes, rng, classes), lowest, count=3) | base_values(bases)
    attributes = {"classlabels_int64s": LABELS[:classes], "post_transform": transform, **trees}
    assert_ml_matches_onnx_runtime("TreeEnsembleClassifier", [tree_samples(rng)], "reference", **attributes)


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize(("targets", "votes"), [(1, "all"), (3, "by leaf")])
def test_tree_regressors(rng, aggregate, targets, votes):
    trees = random_trees(rng, "target", voting(votes, rng, targets)) | base_values(targets)
    attributes = {"n_targets": targets, "aggregate_function": aggregate, "post_transform": "LOGISTIC", **trees}
    assert_ml_matches_onnx_runtime("TreeEnsembleRegressor", [tree_samples(rng)], "reference", **attributes)


def tree_ensemble(dtype=np.float32, **changes):
    """Two trees. The second joins the first, and both test for sets."""
    members = [2, -1, 40, -3, 0, np.nan, 1, np.nan]
    attributes = {
        "opset": 5,
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_modes": numpy_helper.from_array(np.uint8([6, 1, 6, 5])),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": numpy_helper.from_array(np.array([0, 0, 0, 1], dtype)),
        "nodes_missing_value_tracks_true": [1, 1, 0, 0],
        "membership_values": numpy_helper.from_array(np.array(members, dtype)),
        "nodes_truenodeids": [1, 0, 2, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [2, 1, 3, 1],
        "nodes_falseleafs": [0, 1, 1, 0],
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": numpy_helper.from_array(np.array([1, 2, 4, 8, 16], dtype)),
    }
    return attributes | changes


@pytest.mark.parametrize(("dtype", "aggregate"), [(np.float32, 1), (np.float64, 3)])
def test_sets_and_shared_nodes(rng, dtype, aggregate):
    attributes = tree_ensemble(dtype, aggregate_function=aggregate)
    assert_ml_matches_onnx_runtime(
        "TreeEnsemble", [np.floor(tree_samples(rng, 300)).astype(dtype)], "cpu", **attributes
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_trueleafs": [0, 0, 1, 1]}, "cycle"),
        ({"nodes_truenodeids": [1, 0, 2, 9]}, "no leaf 9"),
        ({"tree_roots": [4]}, "no node 4"),
        ({"leaf_targetids": [0, 1, 0, 1, 2]}, "no target 2"),
        ({"nodes_featureids": [0, 1, 2, -1]}, "no feature -1"),
        ({"nodes_featureids": [0]}, "differ in length"),
        ({"n_targets": 2**40}, "targets"),
    ],
)
def test_unsound_trees(changes, message):
    with pytest.raises(ModelError, match=message):
        onert_py.Session(ml_model("TreeEnsemble", [X], **tree_ensemble(**changes)))


def test_a_feature_that_the_samples_lack():
    with pytest.raises(onert_py.OnertError, match="index 3 is outside"):
        onert_py.Session(ml_model("TreeEnsemble", [X[:, :3]], **tree_ensemble())).run([X[:, :3]])


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize("columns", [1, 3])
def test_linear_models(rng, columns, transform):
    line = {"coefficients": numbers(rng, columns * 4), "intercepts": numbers(rng, columns), "post_transform": transform}
    labels = LABELS[: max(columns, 2)]
    assert_ml_matches_onnx_runtime("LinearClassifier", [X], "reference", classlabels_ints=labels, **line)
    assert_ml_matches_onnx_runtime("LinearRegressor", [X], "reference", targets=columns, **line)


@pytest.mark.parametrize(
    ("classes", "kernel", "gamma", "has_probabilities", "transform", "backend"),
    [
        (2, "LINEAR", 1, False, "NONE", "reference"),
        (2, "POLY", 0.7, False, "LOGISTIC", "reference"),
        (2, "RBF", 0.7, True, "NONE", "reference"),
        (3, "SIGMOID", 0.7, False, "SOFTMAX", "reference"),
        (4, "RBF", 0.2, True, "NONE", "cpu"),
    ],
)
def test_support_vector_classifiers(rng, classes, kernel, gamma, has_probabilities, transform, backend):
    counts, pairs = [2, 3, 1, 2][:classes], classes * (classes - 1) // 2
    platt = {"prob_a": numbers(rng, pairs, 3), "prob_b": numbers(rng, pairs)} if has_probabilities else {}
    session = assert_ml_matches_onnx_runtime(
        "SVMClassifier",
        [X],
        backend,
        classlabels_ints=LABELS[:classes],
        vectors_per_class=counts,
        support_vectors=numbers(rng, sum(counts) * 4, 1),
        coefficients=numbers(rng, sum(counts) * (classes - 1)),
        rho=numbers(rng, pairs, 0.03),
        kernel_type=kernel,
        kernel_params=[float(gamma), 0.3, 3.0],
        post_transform=transform,
        **platt,
    )
    assert {each.backend for each in session.placement()} <= {backend, "builtin"}


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_without_support_vectors(rng, classes):
    attributes = {"coefficients": numbers(rng, classes * 4), "rho": [0.1], "kernel_params": [0.0] * 3}
    assert_ml_matches_onnx_runtime("SVMClassifier", [X], "reference", classlabels_ints=LABELS[:classes], **attributes)


@pytest.mark.parametrize(("spread", "one_class"), [(1, 0), (1, 1), (1000, 0)])
def test_support_vector_regressors_keep_their_precision(rng, spread, one_class):
    vectors = X * spread + 500
    assert_ml_matches_onnx_runtime(
        "SVMRegressor",
        [vectors + X[::-1] / 2],
        "reference",
        n_supports=len(X),
        support_vectors=vectors.ravel().tolist(),
        coefficients=numbers(rng, len(X)),
        rho=[0.1],
        kernel_type="RBF",
        kernel_params=[0.5, 0.0, 0.0],
        one_class=one_class,
    )


@pytest.mark.parametrize(
    ("code", "inputs", "attributes"),
    [
        ("Scaler", [GAPS], {"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]}),
        ("Scaler", [WHOLE], {"offset": [1.5], "scale": [0.5]}),
        *(("Normalizer", [np.nan_to_num(GAPS)], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
        ("Normalizer", [WHOLE[0]], {"norm": "L2"}),
        ("Binarizer", [np.nan_to_num(GAPS)], {"threshold": 0.5}),
        ("Imputer", [GAPS], {"imputed_value_floats": [7.0, 8.0, 9.0], "replaced_value_float": np.nan}),
        ("Imputer", [WHOLE], {"imputed_value_int64s": [9], "replaced_value_int64": 3}),
        ("ArrayFeatureExtractor", [GAPS, np.int64([[2], [0]])], {}),
        ("ArrayFeatureExtractor", [WHOLE[0], np.int64([2, 2, 1])], {}),
        ("FeatureVectorizer", [GAPS, GAPS], {"inputdimensions": [2, 5]}),
        ("OneHotEncoder", [WHOLE], {"cats_int64s": [3, 40, 1]}),
        ("OneHotEncoder", [np.float32([1.5, 3])], {"cats_int64s": [3, 1], "zeros": 0}),
        ("LabelEncoder", [WHOLE], {"keys_int64s": [40, 3, -7, 2, 8], "values_floats": [1.0, 2.0, 3.0, 4.0, 5.0]}),
        ("LabelEncoder", [WHOLE], {"keys_int64s": [1], "values_int64s": [6], "default_int64": 8}),
        *(
            ("LabelEncoder", [GAPS], {"keys_floats": [1.0, np.nan, -2.0, 1.0], "values_int64s": LABELS, "opset": opset})
            for opset in (2, 4)
        ),
    ],
)
def test_features(code, inputs, attributes):
    assert_ml_matches_onnx_runtime(code, inputs, "reference", **attributes)


def test_an_unknown_category_fails_if_the_model_says_so():
    session = onert_py.Session(ml_model("OneHotEncoder", [WHOLE], cats_int64s=[3, 1], zeros=0))
    with pytest.raises(ExecutionError, match="outside the range"):
        session.run([WHOLE])


def test_labels_that_are_strings_are_refused():
    model = ml_model("LinearClassifier", [X], coefficients=[1.0] * 4, intercepts=[0.0], classlabels_strings=["a", "b"])
    with pytest.raises(UnsupportedError, match="numbered classes"):
        onert_py.Session(model)


def test_a_session_gives_zipped_scores_as_a_tensor():
    node = helper.make_node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_int64s=LABELS)
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, [])))
    infos = [helper.make_tensor_value_info("x", 1, [None, 4])], [helper.make_value_info("y", maps)]
    model = helper.make_model(
        helper.make_graph([node], "g", *infos), opset_imports=[helper.make_opsetid(node.domain, 1)]
    )
    np.testing.assert_array_equal(onert_py.Session(model.SerializeToString()).run([X])[0], X)
