"""A module for each subcommand, with three functions.

`add_arguments(parser)` declares its flags. `execute(args)` does the work and returns a report that JSON can hold;
the exit code is 1 if its "passed" is false. `show(report)` prints that report for people. A command that sets
`PRINTS_AS_IT_WORKS` gets no spinner.
"""

COMMANDS = {
    "run": "run a model, and print its results and times",
    "generate": "write text with a language model, or chat with it",
    "compare": "check backends against the reference, layer by layer",
    "inspect": "show a model's inputs, outputs and operations, and where each runs",
    "bench": "time a model beside the other runtimes that are installed, and check every result",
    "tune": "time variants of a model's layers on an OpenCL device, and keep the fastest",
    "pack": "make an nnpackage from model files",
    "compile": "compile a model ahead of time, for a board that has no LLVM",
    "c-library": "write the source of a C library that runs compiled packages without Python",
    "devices": "show what this machine offers, and the cure for what it lacks",
    "cache": "show or clear the cache of compiled code",
}
