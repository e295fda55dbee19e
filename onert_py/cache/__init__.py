"""The Programs of earlier starts, and the compiled models that can add to them."""
