"""What Python makes of a package. As a program, under qemu: from a file of jobs to a file of their outputs."""

import pickle
import sys
from pathlib import Path

import onert_py
from tests.backends.bulk.board import packed, unpacked


def python_results(package, runs, threads):
    session = onert_py.Session(package, threads=threads, allow_native=True)
    return [session.run(inputs) for inputs in runs]


if __name__ == "__main__":
    jobs, results = map(Path, sys.argv[1:])
    package, runs, threads = pickle.loads(jobs.read_bytes())
    results.write_bytes(pickle.dumps(list(map(packed, python_results(package, map(unpacked, runs), threads)))))
