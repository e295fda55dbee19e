"""Prints what is said in a WAV file: python examples/transcribe.py WHISPER_FOLDER SOUND [--language en]

The folder is an optimum export of Whisper. It needs encoder_model.onnx and decoder_model_merged.onnx, which may lie in
onnx/, and tokenizer.json, generation_config.json and preprocessor_config.json.
"""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import onert_py

RATE, FFT, HOP = 16000, 400, 160
WINDOW = 30 * RATE
PAUSE, PAUSE_SEARCH = RATE // 5, 8 * RATE
"""A long recording is cut at the quietest stretch of this length, within this much of a window's end."""
NO_SPEECH_ABOVE = 0.8


def read_sound(path):
    """Mono samples from -1 to 1, at the model's rate."""
    with wave.open(path) as sound:
        width, rate = sound.getsampwidth(), sound.getframerate()
        stored = np.frombuffer(sound.readframes(sound.getnframes()), np.uint8).reshape(-1, sound.getnchannels(), width)
    if width == 1:
        stored = stored ^ np.uint8(128)  # only 8-bit samples are unsigned
    widened = np.pad(stored, ((0, 0), (0, 0), (4 - width, 0))).view("<i4")
    samples = widened.mean(axis=(1, 2), dtype=np.float32) / 2**31
    if rate == RATE or not len(samples):
        return samples
    # Whole seconds make the ratio of the lengths exact.
    seconds = -(-len(samples) // rate)
    resampled = np.fft.irfft(np.fft.rfft(samples, seconds * rate), seconds * RATE) * (RATE / rate)
    return resampled[: len(samples) * RATE // rate]


def windows(samples):
    """Parts of at most 30 s, cut between words where there is a pause."""
    while len(samples) > WINDOW:
        energies = np.square(samples[WINDOW - PAUSE_SEARCH : WINDOW]).reshape(-1, PAUSE).sum(axis=1)
        cut = WINDOW - PAUSE_SEARCH + energies.argmin() * PAUSE + PAUSE // 2
        yield samples[:cut]
        samples = samples[cut:]
    if len(samples):
        yield samples


def mel_filters(count):
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    frequencies = np.fft.rfftfreq(FFT, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners])


def log_mel(samples, filters):
    """The encoder's input for one window."""
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), FFT // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FFT)[:WINDOW:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FFT + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.float32(np.maximum(levels, levels.max() - 8) / 4 + 1)[None]


class Whisper:
    def __init__(self, folder, threads):
        self.config = json.loads((folder / "generation_config.json").read_text("utf-8-sig"))
        features = json.loads((folder / "preprocessor_config.json").read_text("utf-8-sig"))
        self.filters = mel_filters(features["feature_size"])
        tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8-sig"))
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # as of version 1
        models = folder / "onnx" if (folder / "onnx").is_dir() else folder
        self.encoder = onert_py.Session(models / "encoder_model.onnx", threads=threads, outputs=["last_hidden_state"])
        self.decoder = onert_py.Session(models / "decoder_model_merged.onnx", threads=threads)
        self.pasts = {x.name: x for x in self.decoder.inputs if x.name.startswith("past_key_values")}

    def transcribe(self, samples, language=None):
        (heard,) = self.encoder.run([log_mel(samples, self.filters)])
        logits, step = self.start(heard)
        scores = np.exp(logits - logits.max())
        if scores[self.config["no_timestamps_token_id"] - 1] > NO_SPEECH_ABOVE * scores.sum():  # <|nospeech|>
            return ""
        prompt = [self.config["no_timestamps_token_id"]]
        if self.config.get("is_multilingual"):
            languages = self.config["lang_to_id"]
            spoken = languages[f"<|{language}|>"] if language else max(languages.values(), key=logits.__getitem__)
            prompt = [spoken, self.config["task_to_id"]["transcribe"], *prompt]
        for token in prompt:
            logits = step(token)
        logits[self.config["begin_suppress_tokens"]] = -np.inf
        tokens, end = [], self.config["eos_token_id"]
        while len(tokens) < self.config["max_length"] // 2:
            logits[self.config["suppress_tokens"]] = -np.inf
            token = int(logits[: end + 1].argmax())  # what follows the end token is no text
            if token == end:
                break
            tokens.append(token)
            logits = step(token)
        return self.tokenizer.decode(tokens).strip()

    def start(self, heard):
        """The logits that follow the start token, and a function from each further token to the next logits."""
        presents = {name.replace("past_key_values", "present"): name for name in self.pasts}
        empty = {name: np.zeros((1, x.shape[1], 0, x.shape[3]), x.dtype) for name, x in self.pasts.items()}
        first = {"input_ids": [[self.config["decoder_start_token_id"]]], "use_cache_branch": [False]}
        inputs = {"encoder_hidden_states": heard, **first, **empty}
        logits, *values = self.decoder.default_stream.run_only(inputs, ["logits", *presents])
        caches = dict(zip(self.pasts, values))

        # Only the first run computes the keys and values of the sound. Those of the text grow inside the stream.
        feedback = {present: past for present, past in presents.items() if ".decoder." in past}
        stream = self.decoder.stream(feedback, initial={past: caches.pop(past) for past in feedback.values()})
        fixed = {"encoder_hidden_states": heard, "use_cache_branch": np.array([True]), **caches}

        def step(token):
            return stream.run_only({"input_ids": [[token]], **fixed}, ["logits"])[0][0, -1]

        return logits[0, -1], step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("sound")
    parser.add_argument("--language", help="its code, such as en or ko; by default the model tells")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()

    try:
        samples = read_sound(args.sound)
    except (OSError, EOFError, ValueError, wave.Error) as error:
        parser.error(f"cannot read {args.sound} as a WAV file of integer samples, such as 16-bit PCM: {error}")
    try:
        whisper = Whisper(args.model, args.threads)
    except (OSError, ValueError, onert_py.OnertError) as error:
        parser.error(f"cannot load Whisper from {args.model}: {error}")
    if args.language and f"<|{args.language}|>" not in whisper.config.get("lang_to_id", ["<|en|>"]):
        parser.error(f"the model knows no language {args.language!r}; give a code such as en")
    for window in windows(samples):
        if text := whisper.transcribe(window, args.language):
            print("".join(c if c.isprintable() else " " for c in text), flush=True)


if __name__ == "__main__":
    main()
