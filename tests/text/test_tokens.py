"""Token ids equal those of the `tokenizers` library."""

import random
import shutil
import unicodedata

import pytest

from .reference import SAMPLES, pulled_model, token_ids, tokeniser, write_json


def settled_characters():
    """Those that every version of Unicode classes alike: `tokenizers` has old tables."""
    old = unicodedata.ucd_3_2_0.category
    return [
        character
        for character in map(
            chr, [*range(0xD800), *range(0xF800, 0x30000), *range(0xE0000, 0xE0080)]
        )
        if old(character) == unicodedata.category(character) != "Cn"
    ]


@pytest.fixture(
    params=[(True, None), (False, None), (True, False), (False, True)],
    ids=["uncased", "cased", "uncased with accents", "cased without accents"],
)
def compare(request, tmp_path):
    lower, strip = request.param
    shutil.copy(pulled_model() / "vocab.txt", tmp_path)
    with open(tmp_path / "vocab.txt", "a") as vocabulary:
        vocabulary.write("How\nCrème\ncrème\nCreme\n##\u0307\n")
    write_json(tmp_path / "tokenizer_config.json", {"do_lower_case": lower, "strip_accents": strip})
    reference = tokeniser(tmp_path, lowercase=lower, strip_accents=strip)

    def check(texts):
        for text, ids in zip(texts, token_ids(tmp_path, texts), strict=True):
            assert ids == reference.encode(text).ids, ascii(text)

    return check


def test_samples(compare):
    compare(list(SAMPLES.values()))


@pytest.mark.large
def test_every_character(compare):
    words = [f"a{character}b {character}" for character in settled_characters()]
    compare([" ".join(words[first : first + 20]) for first in range(0, len(words), 20)])


def test_random_mixtures(compare, seed, size):
    chance = random.Random(seed)
    samples = [text[:100] for text in SAMPLES.values() if text]

    def scrap():
        text = chance.choice(samples)
        start = chance.randrange(len(text))
        return text[start : start + chance.randint(1, 8)]

    compare(["".join(scrap() for _ in range(12)) for _ in range(size(1000, 100_000))])


@pytest.mark.parametrize("lower", [True, False])
def test_tokenizer_json_with_added_tokens(tmp_path, lower):
    reference = tokeniser(pulled_model(), lowercase=lower)
    reference.add_tokens(["covid19", "covid", "e.g."])
    reference.add_special_tokens(["[Q]"])
    reference.save(str(tmp_path / "tokenizer.json"))
    texts = [*SAMPLES.values(), "COVID19 postcovid19s, e.g. covid1 [Q]a [q]"]
    assert token_ids(tmp_path, texts) == [reference.encode(text).ids for text in texts]
