"""The numeric operators of ai.onnx.ml, spelled with existing ops. Where ONNX is vague, they follow ONNX Runtime."""

from onert_py.loaders.onnx.ml import features, linear, svm, trees  # noqa: F401  (they register their converters)
