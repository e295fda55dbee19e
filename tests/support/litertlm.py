"""Writing .litertlm files."""

import struct
import zlib

import flatbuffers

TFLITE, SENTENCEPIECE, METADATA, TOKENIZER_JSON = 3, 4, 5, 6
BLOCK = 1024


def litertlm(*sections, major=1):
    """Each section is its kind and its bytes, and for a model perhaps its type."""
    builder, body, tables = flatbuffers.Builder(), b"", []

    def table(*slots):
        builder.StartObject(len(slots))
        for at, (kind, value) in enumerate(slots):
            getattr(builder, f"Prepend{kind}Slot")(at, value, 0)
        return builder.EndObject()

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def link(offset):
        return "UOffsetTRelative", offset

    def item(model_type):
        value = table(link(builder.CreateString(model_type)))
        return table(link(builder.CreateString("model_type")), ("Uint8", 9), link(value))

    for kind, content, *model_types in sections:
        body += bytes(-len(body) % BLOCK)
        begin, items = BLOCK + len(body), vector(list(map(item, model_types)))
        tables.append(table(link(items), ("Uint64", begin), ("Uint64", begin + len(content)), ("Uint8", kind)))
        body += content
    builder.Finish(table(link(0), link(table(link(vector(tables))))))
    header = bytes(builder.Output())
    return (struct.pack("<8sIII4xQ", b"LITERTLM", major, 5, 0, 32 + len(header)) + header).ljust(BLOCK, b"\0") + body


def compressed(text):
    return struct.pack("<Q", len(text.encode())) + zlib.compress(text.encode())


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([128 | number & 127]) + varint(number >> 7)


def message(*fields):
    """A protobuf message, from pairs of a field's number and an integer, text or bytes."""

    def encoded(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        content = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(content)) + content

    return b"".join(encoded(*field) for field in fields)
