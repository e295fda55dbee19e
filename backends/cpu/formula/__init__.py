"""Recording formulas: what elementwise kernels and the epilogues of convolutions compute in each lane."""
