import numpy as np
import pytest

import onert_py
from tests.cases import detection
from tests.cases.detection import detection_post_process
from tests.support.cases import assert_same, one_op
from tests.support.models import T, const


def test_a_box_without_area_is_chosen_once():
    """LiteRT fills the rest of its result with such a box."""
    boxes = np.array([[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0.1], [2, 2, 3, 3]], np.float32)
    scores = np.array([0.9, 0.5, 0.5, 0.5], np.float32)
    inputs = [T((4, 4)), T((4,)), const(5), const(0.5), const(0.0)]
    case = one_op(None, "NON_MAX_SUPPRESSION_V4", inputs, [T((5,), np.int32), T((), np.int32)], values=[boxes, scores])
    indices, count = onert_py.Session(case.model).run(case.inputs)
    assert (indices.tolist(), count) == ([0, 1, 3, 0, 0], 3)


@pytest.mark.parametrize("regular", [False, True])
def test_a_score_that_is_not_a_number_hides_no_other_box(regular):
    case = detection_post_process(np.random.default_rng(0), regular=regular)
    boxes, scores = case.inputs
    scores[0, 17] = 0
    expected = case.expected([boxes, scores])
    scores[0, 17] = np.nan
    for got, wanted in zip(onert_py.Session(case.model).run([boxes, scores]), expected):
        np.testing.assert_allclose(got, wanted, atol=1e-6)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("regular", [False, True])
def test_plain_integers_count_as_their_values(regular, backend, monkeypatch):
    def case_of(dtype):
        def whole(values, *_):
            return T(values.shape, dtype), np.ceil(np.abs(values) * 9).astype(dtype)

        monkeypatch.setattr(detection, "stored", whole)
        return detection_post_process(np.random.default_rng(0), regular=regular, iou=1.0)

    integers, floats = case_of(np.uint8), case_of(np.float32)
    expected = onert_py.Session(floats.model, "reference").run(floats.inputs)
    assert_same(onert_py.Session(integers.model, backend, strict=True).run(integers.inputs), expected, 1e-5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"iou": 0.0}, "IoU threshold"),
        ({"iou": "half"}, "nms_iou_threshold"),
        ({"per_class": 0, "regular": True}, "must be positive"),
        ({"background": 2}, "do not fit 300 boxes of 5 classes"),
    ],
)
def test_bad_options_are_named(fault, message):
    case = detection_post_process(np.random.default_rng(0), **fault)
    with pytest.raises(onert_py.OnertError, match=message):
        onert_py.Session(case.model).run(case.inputs)
