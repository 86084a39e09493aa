"""`summary`: what a collection holds, for people."""

import os
import re
import subprocess


def summary(collection):
    path = collection / ".live/summary"
    text = path.read_text()
    assert path.stat().st_size == len(text.encode())
    return re.sub(r"[\d.]+ [kM]?B in the store", "SIZE in the store", text)


def test_an_empty_collection(collection):
    assert summary(collection) == (
        "tenant/database/collection\n\n"
        "  Records   0\n"
        "  Size      SIZE in the store, 0 B as JSON\n"
        "  Space     l2\n"
        "  Embedder  none\n"
        "  Metadata  none\n"
    )


def test_each_key_has_its_types_its_records_and_its_values_or_range(mount):
    def metadata(n):
        return {
            "day": f"2024-{n % 12 + 1:02}-{n % 25 + 1:02}",
            "lang": "de" if n % 4 == 0 else "en",
            "mixed": [1, "1", True][n] if n < 3 else None,
            "none": [],
            "score": n / 7 if n % 2 else None,
            "tags": ["all", f"tag{n % 20}"],
        }

    collection = mount.collection(space="cosine")
    collection.load({"id": n, "embedding": [1, 0], "metadata": metadata(n)} for n in range(1200))
    heading, *keys = summary(collection).split("\n\n")[1:]
    assert "Records   1,200\n" in heading and "cosine, 2 dimensions\n" in heading
    assert [key.splitlines() for key in keys] == [
        ["day  (string)  300 values, set in every record", "  2024-01-01  to  2024-12-25"],
        [
            "lang  (string)  2 values, set in every record",
            "  en  900   75%  ████████████████████",
            "  de  300   25%  ██████▋",
        ],
        [
            "mixed  (integer or string or boolean)  3 values, set in 3 records, <1%",
            "  1     1   <1%  ████████████████████",
            '  "1"   1   <1%  ████████████████████',
            "  true  1   <1%  ████████████████████",
        ],
        ["none  (empty array)  0 values, set in every record"],
        ["score  (double)  600 values, set in 600 records, 50%", "  0.14286 to 171.29"],
        [
            "tags  (string array)  21 values, set in every record",
            "  all    1,200  100%  ████████████████████",
            *(f"  tag{n:<2}     60    5%  █" for n in (0, 1, 10, 11)),
            "  and 16 more",
        ],
    ]


def test_it_follows_each_change_and_a_rename(mount, collection):
    collection.put("a", {"embedding": [1], "metadata": {"k": "old"}})
    assert "old" in summary(collection)
    collection.put("a", {"embedding": [1], "metadata": {"k": "new"}})
    assert "old" not in summary(collection)
    (mount / "tenant").rename(mount / "other")
    assert summary(mount / "other/database/collection").startswith("other/database/collection\n")


def test_users_text_cannot_act_on_a_terminal(collection):
    text = "\x1b[2J\n\r\x9b\u202e" + "é\u0301" * 500
    collection.put("a", {"embedding": [1], "metadata": {text: text}})
    lines = summary(collection).split("\n")
    assert len(lines) == 11 and all(line.isprintable() for line in lines)
    assert all(len(line.replace("\u0301", "")) <= 80 for line in lines)


def test_ls_in_a_large_collection_makes_neither_overview(make_mount):
    mount = make_mount("shortcuts")
    collection = mount.collection()
    collection.load({"id": n, "embedding": [n], "metadata": {"n": n}} for n in range(300))
    mount.remount()
    command = ["ls", "-lL", "summary", "map.svg"]

    def sizes():
        lines = subprocess.check_output(command, cwd=collection).splitlines()
        return [int(line.split()[4]) for line in lines]

    assert sizes() == [0, 0] and collection.stats()["index_bytes"] == 0
    expected = [os.stat(collection / name).st_size for name in ["map.svg", "summary"]]
    assert sizes() == expected and min(expected) > 0
