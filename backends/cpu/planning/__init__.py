"""The means by which layers turn shapes and strides into kernel calls."""
