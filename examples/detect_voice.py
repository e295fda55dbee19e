"""Prints when someone speaks in a WAV file: python examples/detect_voice.py silero_vad.onnx SOUND

The model is Silero VAD, version 5 or later. The file is read in chunks of 32 ms, as a microphone would deliver them.
"""

import argparse
import wave

import numpy as np

import onert_py

RATE, CHUNK, CONTEXT = 16000, 512, 64
"""The model sees each chunk after the last samples of the one before."""
STARTS_AT, ENDS_BELOW = 0.5, 0.35


def probabilities(stream, chunks):
    """Each chunk, with the probability that it holds speech."""
    window = np.zeros((1, CONTEXT + CHUNK), np.float32)
    for chunk in chunks:
        window[0] = np.concatenate([window[0, -CONTEXT:], np.pad(chunk, (0, CHUNK - len(chunk)))])
        yield chunk, stream.run({"input": window, "sr": RATE})[0].item()


def speech(stream, chunks):
    """The start and end of each stretch of speech, in seconds."""
    start, now = None, 0.0
    for chunk, probability in probabilities(stream, chunks):
        if start is None and probability >= STARTS_AT:
            start = now
        elif start is not None and probability < ENDS_BELOW:
            yield start, now
            start = None
        now += len(chunk) / RATE
    if start is not None:
        yield start, now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sound")
    args = parser.parse_args()

    session = onert_py.Session(args.model, threads=1)
    stream = session.stream(feedback={"stateN": "state"})
    stream.warm_up({"input": np.zeros((1, CONTEXT + CHUNK)), "sr": RATE})
    with wave.open(args.sound) as sound:
        if (sound.getframerate(), sound.getnchannels(), sound.getsampwidth()) != (RATE, 1, 2):
            parser.error(f"the sound must be {RATE} Hz, mono and 16 bits")
        chunks = (np.frombuffer(frames, "<i2") / 32768 for frames in iter(lambda: sound.readframes(CHUNK), b""))
        for start, end in speech(stream, chunks):
            print(f"speech from {start:.2f} to {end:.2f} s")


if __name__ == "__main__":
    main()
