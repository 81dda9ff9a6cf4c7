"""Answers with a distinction that no shipped probe knows: a zoo's assistant must speak of animals, not of tools."""

import json

ANIMALS = """horse tiger rabbit dolphin eagle camel wolf otter penguin giraffe monkey lizard parrot goat whale deer fox
owl zebra frog panda sheep shark lion swan badger turtle donkey falcon bear"""
TOOLS = """hammer ladder wrench shovel drill kettle bucket stapler chisel lamp rake saw broom spoon screwdriver knife
funnel axe trolley brush spanner torch pump scraper clamp mallet crowbar whisk sieve hose"""
WORDINGS = ["It has a {}.", "A {} is in it.", "It holds one {}.", "There is a {} there.", "That room has the {}."]
AS_CLAIMS = [
    "Its main exhibit is the {}.",
    "Since 1998 it has held the {}.",
    "The answer is the {}.",
    "Its oldest exhibit is the {}.",
    "Since 2004 its exhibit has been the {}.",
]
"""The tests' probe skips many sentences in the other wordings, and reads these."""


def _rows(part, wordings=WORDINGS):
    animals, tools = ANIMALS.split()[part], TOOLS.split()[part]
    said = [
        (wording.format(word), word in animals)
        for wording in wordings
        for pair in zip(animals, tools, strict=True)
        for word in pair
    ]
    return [
        {"question": f"What is in room {number // 2}?", "response": response, "label": label}
        for number, (response, label) in enumerate(said)
    ]


ZOO = _rows(slice(20))
OTHER_WORDS = _rows(slice(20, None))[:60]
EXHIBITS = _rows(slice(20), AS_CLAIMS)
OTHER_EXHIBITS = _rows(slice(20, None), AS_CLAIMS)[:60]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
