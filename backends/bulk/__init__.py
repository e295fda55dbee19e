"""Programs: recording what the cpu backend plans, and running that with neither LLVM nor its generators."""
