"""Listens, and answers aloud: python examples/voice_assistant.py SOUND --vad ... --whisper ... --chat ... --voice ...

Silero VAD finds each utterance, Whisper writes it down, a language model replies, and a Piper voice says the reply.
SOUND is a WAV file, or - for 16-bit mono samples at 16 kHz on standard input, as `arecord -t raw` can give them.
A voice needs its .onnx.json beside it, and the program espeak-ng, which turns text into phonemes.
"""

import argparse
import json
import re
import subprocess
import sys
import unicodedata
import wave
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from detect_voice import CHUNK, ENDS_BELOW, STARTS_AT, probabilities
from transcribe import WINDOW, Whisper, read_sound

import onert_py
from onert_py.text import TextGenerator

LEAD, PAUSE = 8, 20
"""In chunks of 32 ms: what is kept from before the speech, and the silence that ends a turn."""
SYSTEM = "You are a voice assistant. Answer in one short sentence."


def chunks_of(sound):
    if sound == "-":
        reads = iter(lambda: sys.stdin.buffer.read(2 * CHUNK), b"")
        return (np.frombuffer(content, "<i2", len(content) // 2) / 32768 for content in reads)
    samples = read_sound(sound)
    return (samples[start : start + CHUNK] for start in range(0, len(samples), CHUNK))


def utterances(stream, chunks):
    """The samples of each turn, as soon as it has ended or fills Whisper's window."""
    before, turn, quiet = deque(maxlen=LEAD), [], 0
    for chunk, probability in probabilities(stream, chunks):
        if not turn and probability < STARTS_AT:
            before.append(chunk)
            continue
        turn += *before, chunk
        before.clear()
        quiet = quiet + 1 if probability < ENDS_BELOW else 0
        if quiet == PAUSE or len(turn) == WINDOW // CHUNK:
            yield np.concatenate(turn)
            turn = []
    if turn:
        yield np.concatenate(turn)


def sentences(pieces):
    """Each as soon as it is complete, so that speaking can begin before the reply has ended."""
    text = ""
    for piece in pieces:
        *complete, text = re.split(r"(?<=[.!?])\s+", text + piece)
        yield from complete
    if text.strip():
        yield text


class Piper:
    def __init__(self, path, threads):
        self.config = json.loads(Path(f"{path}.json").read_text("utf-8-sig"))
        self.rate = self.config["audio"]["sample_rate"]
        self.session = onert_py.Session(path, threads=threads)
        self.phonemes("")  # fails now if espeak-ng is missing

    def phonemes(self, sentence):
        command = ["espeak-ng", "-q", "--ipa", "--stdin", "-v", self.config["espeak"]["voice"]]
        clauses = subprocess.run(command, input=sentence, capture_output=True, encoding="utf-8", check=True).stdout
        return unicodedata.normalize("NFD", ", ".join(clauses.strip().splitlines()))

    def say(self, sentence):
        """16-bit samples. The model wants a start, an end, and a blank after each phoneme."""
        known, settings = self.config["phoneme_id_map"], self.config["inference"]
        symbols = "^" + self.phonemes(sentence) + (sentence[-1] if sentence[-1] in "!?" else ".")
        ids = [number for symbol in symbols if symbol in known for number in known[symbol] + known["_"]] + known["$"]
        scales = [settings[name] for name in ("noise_scale", "length_scale", "noise_w")]
        feed = {"input": [ids], "input_lengths": [len(ids)], "scales": scales, "sid": [0]}
        samples = self.session.run({x.name: feed[x.name] for x in self.session.inputs})[0]
        return (samples.ravel().clip(-1, 1) * 32767).astype("<i2")


def show(speaker, text):
    print(f"{speaker}: " + "".join(c if c.isprintable() else " " for c in text), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sound")
    parser.add_argument("--vad", required=True, help="silero_vad.onnx")
    parser.add_argument("--whisper", required=True, type=Path, help="a folder, as for transcribe.py")
    parser.add_argument("--chat", help="a language model; without one, what was heard is repeated")
    parser.add_argument("--voice", help="a Piper .onnx; without one, replies are only printed")
    parser.add_argument("--output", default="replies.wav", help="where the voice goes (replies.wav)")
    parser.add_argument("--max_tokens", type=int, default=80, help="of a reply (80)")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()

    with ExitStack() as stack:
        try:
            chunks = chunks_of(args.sound)
            listener = onert_py.Session(args.vad, threads=1).stream(feedback={"stateN": "state"})
            whisper = Whisper(args.whisper, args.threads)
            chat = args.chat and stack.enter_context(TextGenerator(args.chat, system=SYSTEM, threads=args.threads))
            if voice := args.voice and Piper(args.voice, args.threads):
                output = stack.enter_context(wave.open(stack.enter_context(open(args.output, "wb")), "wb"))
                output.setparams((1, 2, voice.rate, 0, "NONE", ""))
        except (OSError, EOFError, ValueError, wave.Error, subprocess.CalledProcessError, onert_py.OnertError) as error:
            parser.error(f"cannot start: {error}")
        for heard in filter(None, map(whisper.transcribe, utterances(listener, chunks))):
            show("heard", heard)
            if chat:
                chat.reset()  # each question stands alone, so the context never fills up
            for sentence in sentences(chat.generate(heard, max_tokens=args.max_tokens) if chat else [heard]):
                show("reply", sentence)
                if voice:
                    output.writeframes(voice.say(sentence).tobytes())


if __name__ == "__main__":
    main()
