"""The integer arithmetic that defines quantized ops, bit for bit. There are no ops here."""
