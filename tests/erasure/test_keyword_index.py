"""The keyword index keeps nothing of a deleted record."""

import pytest

from harness.usage import contents_under

STEM = "zyxwquagmir"


@pytest.mark.parametrize("replacement", [None, {"document": "other", "embedding": [1]}])
def test_rare_words_and_their_stems_are_gone(mount, collection, one_second, replacement):
    def stored():
        return b"".join(contents_under(mount.store)).lower()

    def found():
        return collection.ids(text=f"{STEM}ed", mode="keyword")

    collection.load({"id": str(n), "document": f"kept {n}", "embedding": [n]} for n in range(50))
    collection.put("secret", {"document": f"{STEM.title()}ing at night", "embedding": [1]})
    assert found() == ["secret"]
    collection.ctl("sync")
    assert STEM.encode() in stored()
    if replacement:
        collection.put("secret", replacement)
    else:
        collection.delete("secret")
    assert found() == []
    with one_second(mount):
        assert STEM.encode() not in stored()
    mount.unmount()
    assert STEM.encode() not in stored()
