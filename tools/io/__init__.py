"""The files that commands read and write: inputs, pictures, sound, tensors and packages."""
