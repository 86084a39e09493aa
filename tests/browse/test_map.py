"""map.svg: a sample of the records on its first two principal components."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

SVG = "{http://www.w3.org/2000/svg}"


class Picture:
    def __init__(self, collection):
        path = collection / ".live/map.svg"
        self.source = path.read_bytes()
        assert path.stat().st_size == len(self.source)
        assert not re.search(rb'"-?(nan|inf)', self.source)
        self.root = ElementTree.fromstring(self.source)
        dots = list(self.root.iter(f"{SVG}circle"))
        self.titles = [dot.find(f"{SVG}title").text for dot in dots]
        self.ids = [title.split("\n")[0] for title in self.titles]
        self.points = np.array([[float(dot.get("cx")), float(dot.get("cy"))] for dot in dots])
        self.colours = dict(zip(self.ids, (dot.get("fill") for dot in dots), strict=True))
        legend = self.root.find(f"{SVG}g[@id='legend']")
        texts = [] if legend is None else [text.text for text in legend.iter(f"{SVG}text")]
        self.key = texts[0] if texts else None
        self.legend = dict(zip(texts[1::2], texts[2::2], strict=True))


@pytest.fixture(scope="module")
def mount(make_module_mount):
    return make_module_mount()


@pytest.fixture
def make(mount, request):
    def make(vectors, metadata=lambda n: {}, name="a", **settings):
        collection = mount.collection(f"t/{request.node.name}/{name}", **settings)
        collection.load(
            {"id": n, "embedding": vector, "metadata": metadata(n)}
            for n, vector in enumerate(vectors)
        )
        return collection

    return make


@pytest.mark.parametrize(("space", "scale"), [("l2", 1), ("l2", 1e36), ("cosine", 1e-20)])
def test_the_dots_are_where_numpy_puts_them(make, rng, space, scale):
    """The eigenvalues fall slowly, as those of embedded text do."""
    turn = np.linalg.qr(rng.standard_normal((100, 100)))[0]
    vectors = (rng.standard_normal((300, 100)) * 0.98 ** np.arange(100)) @ turn + 1
    picture = Picture(make(vectors * scale, space=space))

    if space == "cosine":
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    left, singular, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    expected = (left * singular)[list(map(int, picture.ids)), :2]
    drawn = picture.points - picture.points.mean(axis=0)
    expected *= np.sign((expected * drawn).sum(axis=0)) * drawn.std() / expected.std()
    assert np.abs(drawn - expected).max() < 2
    shares = [float(share) for share in re.findall(rb": ([\d.]+)%", picture.source)]
    assert shares == pytest.approx(100 * singular[:2] ** 2 / (singular**2).sum(), abs=0.06)


def test_the_key_that_groups_best_gives_the_colours(make, rng):
    def metadata(n):
        return {"a random": "xyz"[n % 7 % 3], "id": f"n{n}", "half": n % 4 < 2, "code": n % 4} | {
            "kind": ["north", "east", "south", "west"][n % 4],
            "same": 1,
        }

    vectors = np.array([[0, 9], [9, 0], [0, -9], [-9, 0]] * 25) + rng.standard_normal((100, 2))
    picture = Picture(make(vectors, metadata))
    assert picture.key == "kind"
    assert picture.legend == dict.fromkeys(["east", "north", "south", "west"], "25")
    assert len({(int(id) % 4, colour) for id, colour in picture.colours.items()}) == 4
    assert len(set(picture.colours.values())) == 4


def test_many_numbers_become_ranges_and_rare_values_share_a_colour(make):
    line = [[n, 0] for n in range(61)]
    picture = Picture(make(line, lambda n: {"n": n if n < 60 else None}))
    ranges = {f"{low} to {low + 9}": "10" for low in range(0, 60, 10)}
    assert picture.legend == {**ranges, "no value": "1"}

    picture = Picture(make(line, lambda n: {"s": [f"v{n // 4 if n < 48 else n}"]}, "b"))
    assert picture.legend == {**{f"v{n}": "4" for n in range(12)}, "other values": "13"}


def test_a_large_collection_has_a_steady_sample(make, rng):
    vectors = rng.standard_normal((4500, 3))
    collection = make(vectors)
    first = Picture(collection)
    assert len(set(first.ids)) == 2000 and b"2,000 of 4,500 records" in first.source
    assert 900 < sum(int(id) < 2250 for id in first.ids) < 1100
    assert Picture(make(vectors, name="copy")).ids == first.ids
    collection.delete(first.ids[0])
    assert Picture(collection).ids[:-1] == first.ids[1:]


@pytest.mark.parametrize(
    "vectors",
    [[], [[0, 0]], [[1, 1]] * 3, [[1], [2]], [[1, 1], [1, -1], [-1, 1], [-1, -1]]],
    ids=len,
)
def test_few_or_equal_vectors_still_make_a_picture(make, vectors):
    picture = Picture(make(vectors, space="cosine" if len(vectors) == 1 else "l2"))
    assert len(picture.ids) == len(vectors) and picture.key is None
    assert len(set(map(tuple, picture.points))) == len(set(map(tuple, vectors)))


def test_users_text_stays_text(mount):
    text = "</title><script>&amp;]]>\"'\x01\uffff"
    shown = "</title><script>&amp;]]>\"'\ufffd\ufffd"
    collection = mount.collection("t/d/<a href='x'>&")
    passages = [{"start": 0, "end": 1, "embedding": [n, 1]} for n in range(2)]
    record = {"document": f"{text}\n\n{'x' * 999}", "passages": passages}
    collection.load(
        {**record, "id": f"{n}{text}", "metadata": {"<b>&": text if n else "<i>"}} for n in range(3)
    )
    picture = Picture(collection)
    assert f"0{shown}\n{shown} {'x' * 90}…" in picture.titles
    assert picture.key == "<b>&" and "<i>" in picture.legend
    tags = {element.tag.removeprefix(SVG) for element in picture.root.iter()}
    assert tags == {"svg", "style", "rect", "g", "text", "circle", "title"}
