import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from somlvq import InputError, archive, load_model
from somlvq.output import plain


def test_a_loaded_model_predicts_as_the_one_that_was_trained(trained_once):
    model, results = load_model(trained_once.study / "model.somlvq"), trained_once.results()
    tumours = [np.load(path) for path in trained_once.study.glob("cache/*/voxels/*.npy")]

    by_size = dict(zip(map(len, tumours), model.predict(tumours), strict=True))

    assert by_size == {r["voxels"]: r["final_prediction"] for r in results["subjects"]}
    assert model.digest == results["hashes"]["model"]


def test_a_model_file_holds_only_json_and_plain_arrays(trained_once):
    with zipfile.ZipFile(trained_once.study / "model.somlvq") as file:
        index, *arrays = file.namelist()
        assert json.loads(file.read(index))["format_version"] == 1
        assert all(np.load(file.open(name), allow_pickle=False).dtype != object for name in arrays)


def test_a_newer_format_asks_for_an_upgrade(trained_once, tmp_path):
    archive.write_archive(tmp_path / "new", load_model(trained_once.study), format_version=2)

    with pytest.raises(InputError, match="Upgrade somlvq"):
        load_model(tmp_path / "new")


@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_file_is_refused_or_reads_the_same(trained_once, data):
    content = bytearray(trained_once.model())
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(-3000, len(content) // 2))
        content[place : place + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    path = trained_once.root.parent / "damaged.somlvq"
    path.write_bytes(content)

    try:
        model = load_model(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert model.digest == trained_once.results()["hashes"]["model"]


@pytest.mark.parametrize(
    "node",
    [
        {"class": "os:system", "fields": {"command": "exit"}},
        {"class": "somlvq.output:write_text", "fields": {"path": "x", "text": "x"}},
        {"class": "somlvq.output:Path", "fields": {}},
        {"class": "somlvq.__main__:main", "fields": {}},
        {"class": "somlvq.lvq:LVQClassifier", "fields": {}, "fitted": {"__class__": 1}},
        {"class": "somlvq.modelfile:Model", "fields": {}},
        {"array": 7},
        [1, 2],
    ],
)
def test_a_file_can_name_nothing_but_our_stored_types(tmp_path, node):
    index = {"format_version": 1, "digest": archive._digest(node, []), "value": node}
    with zipfile.ZipFile(tmp_path / "made", "w") as file:
        file.writestr(archive.INDEX, json.dumps(index))

    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "made")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES)
def test_any_plain_value_comes_back(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.zip"
    archive.write_archive(path, [value, np.arange(6).reshape(2, 3).T])

    read, array = archive.read_archive(path)

    assert repr(read) == repr(value) and plain(array) == [[0, 3], [1, 4], [2, 5]]
