"""Let atheris damage models by coverage: `python -m scripts.fuzz_guided FORMAT COUNT FOLDER`.

It needs `pip install atheris`. The folder keeps the corpus, and each model that showed a fault.
"""

import argparse
import os
import random
import zlib
from collections import Counter
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["onert_py"]):
    import onert_py.compiler.passes
    import onert_py.loaders.nnpackage
    import onert_py.loaders.onnx
    import onert_py.loaders.tflite.operator
    from scripts.fuzz import all_seeds, report
    from tests.safety import fuzzing, mutation

    onert_py.loaders.tflite.operator.converter_for("")  # imports every family

MAX_BYTES = 4096
WINDOW = 8


def mutate(content, max_size, seed):
    """Mostly in place, since all the formats hold offsets or lengths that an insertion would break."""
    if seed % 8 == 0 or len(content) < WINDOW:
        return atheris.Mutate(content, max_size)
    at = random.Random(seed).randrange(len(content) - WINDOW + 1)
    window = atheris.Mutate(content[at : at + WINDOW], WINDOW)
    return content[:at] + window + content[at + len(window) :]


def sound_models(kind):
    if kind == "zip":
        return [mutation.package(random.Random(number), fuzzing.chain("NEG"), False) for number in range(50)]
    return [model for model, _ in getattr(all_seeds(), kind) if len(model) <= MAX_BYTES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["tflite", "circle", "onnx", "zip"])
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    corpus, totals = arguments.folder / arguments.format, Counter()
    corpus.mkdir(parents=True, exist_ok=True)
    for number, model in enumerate(sound_models(arguments.format)):
        (corpus / f"sound-{number}").write_bytes(model)
    untouched = {path.read_bytes() for path in corpus.iterdir()}

    def try_model(model):
        verdict = fuzzing.guarded_verdict(model, [], rival=None, seconds=5)
        totals[arguments.format, verdict] += model not in untouched
        if verdict.startswith("FAULT"):
            path = arguments.folder / f"fault-{zlib.crc32(model):08x}"
            path.write_bytes(model)
            print(path, verdict, flush=True)
        if totals.total() == arguments.count:
            os._exit(report(totals))  # Fuzz() never returns

    fuzzing.confine()
    flags = [f"-max_len={MAX_BYTES}", f"-artifact_prefix={arguments.folder}/", "-rss_limit_mb=0", "-verbosity=0"]
    atheris.Setup([parser.prog, *flags, str(corpus)], try_model, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
