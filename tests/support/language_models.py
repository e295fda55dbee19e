"""A language model of one attention layer with random weights, written as each exporter would."""

import json
import string
from pathlib import Path

import numpy as np
from onnx import numpy_helper

from tests.support.models import ModelBuilder, T, const
from tests.support.samples import onnx_model

WIDTH, CONTEXT, VOCABULARY = 8, 400, 264
START, END = 256, 257
"""The tokens below these are bytes. Those above only pad the vocabulary."""
LETTERS = list((string.ascii_lowercase + " ").encode())
TEMPLATE = (
    "{% for message in messages %}\n{{ bos_token }}{{ message.role[0] }}:{{ message.content }}{{ eos_token }}"
    "{% endfor %}\n{% if add_generation_prompt %}{{ bos_token }}a:{% endif %}"
)


def chat_tokens(*turns):
    """What TEMPLATE makes of turns such as 'u:hello'."""
    return [*(token for turn in turns for token in (START, *turn.encode(), END)), START, *b"a:"]


def tokenizer_json(**entries):
    shown = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
    hidden = [byte for byte in range(256) if byte not in shown]
    vocabulary = {chr(byte): byte for byte in shown} | {chr(256 + at): byte for at, byte in enumerate(hidden)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": START, "content": "<s>", **flags}, {"id": END, "content": "</s>", **flags}],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    return json.dumps(tokenizer | entries)


def weights(alphabet=LETTERS):
    """The model writes only the tokens of `alphabet`."""
    rng = np.random.default_rng(5)
    shapes = {"words": (VOCABULARY, WIDTH), "places": (CONTEXT, WIDTH), "head": (WIDTH, VOCABULARY)}
    shapes |= dict.fromkeys(["wq", "wk", "wv"], (WIDTH, WIDTH))
    values = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    values["wq"] /= 8
    return values | {"bias": np.float32(np.where(np.isin(np.arange(VOCABULARY), alphabet), 0, -1000))}


def onnx_decoder(alphabet=LETTERS, *, genai=False, cache="float", branch=False, recurrent=False, extra_input=""):
    """GenAI's has other names, no position_ids, and a cache whose head size only the config tells."""
    ids, mask, scores = ("ids", "seen", "scores") if genai else ("input_ids", "attention_mask", "logits")
    pasts = ("k_in_0", "v_in_0") if genai else ("past_key_values.0.key", "past_key_values.0.value")
    presents = ("k_out_0", "v_out_0") if genai else ("present.0.key", "present.0.value")
    size, code = "size" if genai else WIDTH, {"float": 1, "float16": 10}[cache]
    inputs = [f"int64[batch, new] {ids}", f"int64[batch, total] {mask}"]
    inputs += [f'{cache}[batch, 1, past, {size}] "{name}"' for name in pasts]
    inputs += ["int64[batch, new] position_ids"] * (not genai) + ["bool[1] use_cache_branch"] * branch
    outputs = [f"float[batch, new, {VOCABULARY}] {scores}"]
    outputs += [f'{cache}[batch, 1, total, {size}] "{name}"' for name in presents]
    if recurrent:
        inputs.append("float[batch, 1, 1] past_sum")
        outputs.append("float[batch, 1, 1] present_sum")
    # As in a traced model, the branch that reads the cache has no causal mask. The other ignores the cache.
    branches = """no_cache = Not(use_cache_branch) is_old = Less(columns, before)
        old_is_hidden = And(is_old, no_cache) later_is_hidden = And(is_later, no_cache)
        is_hidden = Or(old_is_hidden, later_is_hidden)"""
    summing = f"""as_floats = Cast<to = 1>({ids}) in_rows = Unsqueeze(as_floats, twos) sums = CumSum(in_rows, one)
        so_far = Add(sums, past_sum) added = ReduceSum(in_rows, ones) present_sum = Add(past_sum, added)
        wave = Sin(so_far) state = Add(mixed, wave)"""
    model = onnx_model(f"""decoder ({", ".join(filter(None, [*inputs, extra_input]))}) => ({", ".join(outputs)})
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] ones = {{1}}, int64[1] twos = {{2}}, float low = {{-1e30}}> {{
        total = ReduceSum<keepdims = 0>({mask}) count = Size({ids}) before = Sub(total, count)
        columns = Range(zero, total, one) steps = Range(before, total, one) rows = Unsqueeze(steps, ones)
        word = Gather(words, {ids}) place = Gather(places, {"steps" if genai else "position_ids"})
        x = Add(word, place) x4 = Unsqueeze(x, ones)
        q = MatMul(x4, wq) k = MatMul(x4, wk) v = MatMul(x4, wv)
        new_k = Cast<to = {code}>(k) new_v = Cast<to = {code}>(v)
        "{presents[0]}" = Concat<axis = 2>("{pasts[0]}", new_k) "{presents[1]}" = Concat<axis = 2>("{pasts[1]}", new_v)
        keys = Cast<to = 1>("{presents[0]}") values = Cast<to = 1>("{presents[1]}")
        turned = Transpose<perm = [0, 1, 3, 2]>(keys) products = MatMul(q, turned)
        is_later = Greater(columns, rows) {branches if branch else "is_hidden = Identity(is_later)"}
        masked = Where(is_hidden, low, products) shares = Softmax(masked)
        attended = MatMul(shares, values) attended3 = Squeeze(attended, ones) mixed = Add(x, attended3)
        {summing if recurrent else "state = Identity(mixed)"}
        unbiased = MatMul(state, head) {scores} = Add(unbiased, bias) }}""")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights(alphabet).items())
    return model.SerializeToString()


def signature_decoder(lengths=(4, 16), *, capacity=64, mask=np.float32, circle=False):
    """With `mask` None, the graph makes its own. A length of None is a signature named just 'prefill'."""
    model = ModelBuilder(circle)
    tables = {name: const(array) for name, array in weights().items()}

    def write(graph, name, count):
        def add(code, inputs, shape, options=None, dtype=np.float32, **fields):
            return graph.add(code, inputs, T(shape, dtype), options, **fields)

        def product(a, b, columns, **fields):
            return add("BATCH_MATMUL", [a, b], (1, count, columns), "BatchMatMulOptions", **fields)

        def plus(a, b):
            return add("ADD", [a, b], a.shape, "AddOptions")

        def reshaped(x, *shape):
            return add("RESHAPE", [x, const(shape)], shape, dtype=x.dtype)

        inputs = {"tokens": graph.input((1, count), np.int32), "input_pos": graph.input((count,), np.int32)}
        word = add("GATHER", [tables["words"], inputs["tokens"]], (1, count, WIDTH), "GatherOptions")
        x = plus(word, add("GATHER", [tables["places"], inputs["input_pos"]], (count, WIDTH), "GatherOptions"))
        first = add("SLICE", [inputs["input_pos"], const([0]), const([1])], (1,), dtype=np.int32)
        corner = add("CONCATENATION", [const([0]), first, const([0, 0])], (4,), "ConcatenationOptions", np.int32)
        outputs = {}
        for part in "kv":
            cache = inputs[f"kv_cache_{part}_0"] = graph.input((1, capacity, 1, WIDTH))
            rows = reshaped(product(x, tables[f"w{part}"], WIDTH), 1, count, 1, WIDTH)
            outputs[f"kv_cache_{part}_0"] = add("DYNAMIC_UPDATE_SLICE", [cache, rows, corner], cache.shape)
        if mask:
            inputs["mask"] = graph.input((1, 1, count, capacity), mask)
        if name == "decode":
            keys, values = (reshaped(cache, 1, capacity, WIDTH) for cache in outputs.values())
            products = product(
                product(x, tables["wq"], WIDTH), keys, capacity, **{"adjoint_rhs" if circle else "adj_y": True}
            )
            if mask:
                seen = reshaped(inputs["mask"], *products.shape)
            else:
                seen = add("LESS_EQUAL", [const([[list(range(capacity))]]), first], products.shape, dtype=np.bool_)
            is_added = mask == np.float32
            masked = plus(products, seen) if is_added else add("SELECT_V2", [seen, products, const(-1e30)], seen.shape)
            shares = add("SOFTMAX", [masked], masked.shape, "SoftmaxOptions", beta=1.0)
            mixed = plus(x, product(shares, values, WIDTH))
            outputs["logits"] = plus(product(mixed, tables["head"], VOCABULARY), tables["bias"])
        graph.outputs = list(outputs.values())
        model.signatures[name] = graph, inputs, outputs

    write(model, "decode", 1)
    for length in lengths:
        write(model.subgraph()[0], f"prefill_{length}" if length else "prefill", length or 6)
    return model.build()


def write_folder(folder, files):
    """With a tokenizer and a chat template. A dict is written as JSON, and None leaves a file out."""
    about = {"chat_template": TEMPLATE, "bos_token": "<s>", "eos_token": {"content": "</s>"}}
    for name, content in ({"tokenizer.json": tokenizer_json(), "tokenizer_config.json": about} | files).items():
        if content is not None:
            content = json.dumps(content) if isinstance(content, dict) else content
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


def optimum_folder(folder, files=None, **options):
    config = {"max_position_embeddings": CONTEXT}
    return write_folder(folder, {"model.onnx": onnx_decoder(**options), "config.json": config} | (files or {}))


def genai_folder(folder):
    inputs = {"input_ids": "ids", "attention_mask": "seen", "past_key_names": "k_in_%d", "past_value_names": "v_in_%d"}
    outputs = {"logits": "scores", "present_key_names": "k_out_%d", "present_value_names": "v_out_%d"}
    decoder = {"filename": "tiny.onnx", "head_size": WIDTH, "inputs": inputs, "outputs": outputs}
    config = {"model": {"context_length": CONTEXT, "eos_token_id": [END], "decoder": decoder}}
    return write_folder(folder, {"tiny.onnx": onnx_decoder(genai=True), "genai_config.json": config})


def onnxruntime_greedy(prompt, count, **options):
    """The next tokens, each from a run over the whole text with no cache."""
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx_decoder(**options))
    empty = np.zeros((1, 1, 0, WIDTH), np.float16 if options.get("cache") == "float16" else np.float32)
    tokens = list(prompt)
    for _ in range(count):
        ids = np.int64([tokens])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
        feed |= {"use_cache_branch": np.array([False]), "past_sum": np.zeros((1, 1, 1), np.float32)}
        (logits,) = session.run(["logits"], {x.name: feed.get(x.name, empty) for x in session.get_inputs()})
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def expected_text(prompt, count, **options):
    return bytes(onnxruntime_greedy(prompt, count, **options)).decode(errors="replace")
