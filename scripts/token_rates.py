"""Tokens a second of `generate` on a GenAI folder, beside ONNX Runtime with its cache bound in place.

python -m scripts.token_rates FOLDER [--threads N]
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime

from onert_py.text import TextGenerator

CONTEXTS, TOKENS, ROUNDS = (100, 2000), 32, 5


def our_rate(generator, context):
    """A list of numbers goes on and on, so no end token cuts the reply short. Each digit and space is a token."""
    prompt = " ".join(str(number) for number in range(1000, 1000 + context // 5))
    "".join(generator.generate(prompt, raw=True, max_tokens=TOKENS))
    return generator.statistics.prompt_tokens, generator.statistics.tokens_per_second


def peer_rate(session, head_size, context):
    """What the cache holds does not change the time, so it is not prefilled."""
    binding = session.io_binding()
    binding.bind_output("logits")
    for past in session.get_inputs()[2:]:
        rows = np.full((1, past.shape[1], context + TOKENS, head_size), 0.01, np.float32)
        cache = onnxruntime.OrtValue.ortvalue_from_numpy(rows)
        binding.bind_ortvalue_input(past.name, cache)
        binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), cache)
    start = time.perf_counter()
    for length in range(context + 1, context + TOKENS + 1):
        binding.bind_cpu_input("input_ids", np.int64([[length]]))
        binding.bind_cpu_input("attention_mask", np.ones((1, length), np.int64))
        session.run_with_iobinding(binding)
    return TOKENS / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    decoder = json.loads((args.folder / "genai_config.json").read_text())["model"]["decoder"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    peer = onnxruntime.InferenceSession(args.folder / decoder["filename"], options)
    with TextGenerator(args.folder, threads=args.threads) as generator:
        for context in CONTEXTS:
            rates = []
            for _ in range(ROUNDS):
                time.sleep(0.5)  # the peer's threads spin for a while
                length, ours = our_rate(generator, context)
                rates.append((ours, peer_rate(peer, decoder["head_size"], length)))
            ours, theirs = map(statistics.median, zip(*rates))
            print(
                f"{length:5} tokens of context: {ours:6.1f} tokens/s, ONNX Runtime {theirs:6.1f}, {ours / theirs:.2f}x"
            )


if __name__ == "__main__":
    main()
