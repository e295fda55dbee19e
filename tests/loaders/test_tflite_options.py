"""An option that a file sets is followed or refused."""

import flatbuffers
import numpy as np
import pytest

from onert_py import ModelError, Session, UnsupportedError
from tests.support.cases import assert_same
from tests.support.models import ModelBuilder, T, const
from tests.support.oracles import litert

X = np.float32([[1, -2, 3], [6, 5, 4]])


class RawOptions:
    """A table with numbers in these slots, whatever a schema says of them."""

    def __init__(self, slots):
        self.slots = slots

    def Pack(self, builder):
        builder.StartObject(max(self.slots, default=0) + 1)
        for slot, value in self.slots.items():
            builder.PrependInt32Slot(slot, value, None)
        return builder.EndObject()


def one_operator(code, options, constants=(), dtype=np.float32, circle=False, **fields):
    builder = ModelBuilder(circle)
    builder.outputs = [builder.add(code, [builder.input(X.shape), *constants], T((), dtype), options, **fields)]
    return builder


def packed(builder, force_defaults=False, **changes):
    tables, writer = builder.tables(), flatbuffers.Builder()
    for name, value in changes.items():
        setattr(tables.subgraphs[0].operators[0], name, value)
    writer.ForceDefaults(force_defaults)
    writer.Finish(tables.Pack(writer), b"CIR0" if builder.circle else b"TFL3")
    return bytes(writer.Output())


def dense(**fields):
    return one_operator("FULLY_CONNECTED", "FullyConnectedOptions", [const(X), None], **fields)


def test_quant_spec_is_refused_unless_it_is_empty():
    with pytest.raises(UnsupportedError, match="FULLY_CONNECTED with the option quant_spec"):
        Session(dense(quant_spec=[1, 2]).build())
    assert_same(Session(dense(quant_spec=[]).build()).run([X]), [X @ X.T])


@pytest.mark.parametrize("circle", [False, True])
@pytest.mark.parametrize("value", [0, 7])
def test_a_field_newer_than_the_schema_is_refused(circle, value):
    with pytest.raises(UnsupportedError, match="field 9 of FullyConnectedOptions"):
        Session(packed(dense(circle=circle), builtinOptions=RawOptions({9: value})))


@pytest.mark.parametrize("circle", [False, True])
@pytest.mark.parametrize(("union", "tag"), [("builtinOptions", 42), ("builtinOptions", 200), ("builtinOptions2", 200)])
def test_options_that_a_converter_never_opens_are_refused_if_any_is_set(circle, union, tag):
    def model(slots):
        return packed(one_operator("NEG", None, circle=circle), **{union: RawOptions(slots), f"{union}Type": tag})

    assert_same(Session(model({})).run([X]), [-X])
    with pytest.raises(UnsupportedError, match="NEG with field 0 of"):
        Session(model({0: 1}))


def test_an_unread_field_may_be_written_out_at_its_default():
    assert_same(Session(packed(one_operator("NEG", "AddOptions"), force_defaults=True)).run([X]), [-X])
    with pytest.raises(UnsupportedError, match="the option pot_scale_int16 of AddOptions"):
        Session(one_operator("NEG", "AddOptions", pot_scale_int16=False).build())


def test_the_sizes_that_old_files_give_a_resize_are_inert():
    builder = ModelBuilder()
    x = builder.input((1, 2, 3, 1))
    builder.outputs = [builder.add("RESIZE_BILINEAR", [x, const([4, 6])], T(), "ResizeBilinearOptions")]
    model, inputs = packed(builder, builtinOptions=RawOptions({0: 9, 1: 9})), [X.reshape(x.shape)]
    assert_same(Session(model).run(inputs), litert(model)(inputs))


@pytest.mark.parametrize(
    ("code", "options", "constants", "field"),
    [
        ("ARG_MAX", "ArgMaxOptions", [const([1])], "output_type"),
        ("ARG_MIN", "ArgMinOptions", [const([1])], "output_type"),
        ("SHAPE", "ShapeOptions", [], "out_type"),
    ],
)
def test_an_option_for_the_type_of_the_output_wins_over_the_tensor(code, options, constants, field):
    model = one_operator(code, options, constants, np.int32, **{field: 4}).build()
    assert_same(Session(model).run([X]), litert(model)([X]))


def test_a_bias_must_have_the_type_that_the_option_gives():
    builder = ModelBuilder()
    inputs = [builder.input((1, 1), np.int16, 1.0), const([[1]], np.int8, scale=1.0), const([1], np.int64, scale=1.0)]
    y = builder.add("FULLY_CONNECTED", inputs, T((1, 1), np.int16, 1.0), "FullyConnectedOptions", quantized_bias_type=2)
    with pytest.raises(ModelError, match="quantized_bias_type is int32, but its bias is int64"):
        Session(builder.build(y))
