"""Texts of a stated length that differ from their first word on, so that no prefix cache helps."""

import random

# Each is one token, after a space, in the usual vocabularies.
_WORDS = """
time year people way day man thing woman life child world school state family student group country
problem hand part place case week company system program question work number night point home water
room mother area money story fact month lot right study book eye job word business issue side kind
head house service friend father power hour game line end member law car city name team minute idea
body back parent face level office door health person art war history party result change morning
reason girl moment air teacher force foot boy age policy music market sense nation plan interest
death effect class control care field role effort rate heart drug show leader light voice wife mind
price report son view town road arm value action model season society tax player record paper space
ground form event matter center site project star table need court oil cost figure street image
phone data picture piece land product doctor wall worker news test movie north love support step
baby type film tree source hair window
""".split()
_NUMBERED = 5  # words that spell the text's number


def prompt(number: int, words: int) -> str:
    """Neighbouring numbers give different first words."""
    opening = [_WORDS[number // len(_WORDS) ** place % len(_WORDS)] for place in range(_NUMBERED)]
    rest = random.Random(number).choices(_WORDS, k=max(0, words - _NUMBERED))
    return " ".join([*opening, *rest][:words])
