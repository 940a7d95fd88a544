"""A small byte-level BPE tokenizer that needs no download."""

import json
from itertools import product


def write_tokenizer(path):
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [*map(chr, printable), *(chr(256 + number) for number in range(256 - len(printable)))]
    merges = [*product("Ġtnsrhld", "aeiou"), *product("0123456789", repeat=2), ('"', ":"), ('"', ","), ("Ġ", "t")]
    vocab = {token: number for number, token in enumerate([*alphabet, *map("".join, merges)])}
    splitter = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    path.write_text(json.dumps({"version": "1.0", "pre_tokenizer": splitter, "model": model}))
    return str(path)
