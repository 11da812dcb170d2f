import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerograsp.pipeline.core.errors import RetryableError, RunFailed, without_secrets
from aerograsp.pipeline.core.retry import retry
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.storage.folder import Folder


@given(st.binary(min_size=1), st.data())
def test_any_change_to_a_stored_file_is_found_and_the_file_is_kept_aside(tmp_path_factory, data, draws):
    storage = Folder(tmp_path_factory.mktemp("storage"))
    storage.write("a/[b].csv", data)
    assert storage.read("a/[b].csv") == data and storage.names("a") == ["[b].csv"]
    at = draws.draw(st.integers(0, len(data) - 1))
    changed = draws.draw(st.sampled_from([data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]]))
    (storage.root / "a/[b].csv").write_bytes(changed)
    with pytest.raises(RetryableError, match="checksum"):
        storage.read("a/[b].csv")
    assert storage.names("") == ["a/[b].csv.damaged"] and storage.read("a/[b].csv.damaged") == changed


def test_a_file_from_before_checksums_opens_unless_it_cannot_be_parsed(tmp_path):
    (tmp_path / "whole").write_text("[1]"), (tmp_path / "half").write_text("[1")
    assert Folder(tmp_path).load("whole", json.loads) == [1]
    with pytest.raises(RetryableError, match="half is damaged"):
        Folder(tmp_path).load("half", json.loads)


@pytest.mark.parametrize("renames", [0, 1])
def test_a_write_that_is_cut_short_leaves_the_old_bytes_or_the_new(tmp_path, monkeypatch, renames):
    storage, replace, left = Folder(tmp_path), os.replace, iter([True] * renames)
    storage.write("a", b"old")

    def dying(*paths):
        if not next(left, False):
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr("os.replace", dying)
    with pytest.raises(KeyboardInterrupt):
        storage.write("a", b"new")
    assert storage.read("a") == (b"new" if renames else b"old")


def test_discarding_a_folders_last_file_removes_the_folder_but_never_the_root(tmp_path):
    storage = Folder(tmp_path)
    storage.write("a/b/c", b""), storage.write("a/d", b"")
    storage.discard("a/b/c")
    assert not (tmp_path / "a/b").exists() and storage.names("") == ["a/d"]
    storage.discard("a/d")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("s3://lab", ("lab", "", None)),
        (" S3://lab//a b/c/ ", ("lab", "a b/c/", None)),
        ("s3://lab/a?endpoint=http://s3:8333", ("lab", "a/", "http://s3:8333")),
        ("s3://lab?endpoint=https://[::1]/s3", ("lab", "", "https://[::1]/s3")),
        ("runs/s3:", None),
    ],
)
def test_a_storages_address_is_read_alike_from_a_word_and_from_a_file(tmp_path, text, address):
    (file := tmp_path / "settings.yaml").write_text(f"storage: '{text}'")
    for settings in (load_settings([f"storage={text}"]), load_settings([], [file])):
        assert bucket_address(settings.storage) == address


def test_a_password_is_taken_out_of_any_address():
    assert without_secrets("at http://me:p@ss@host:5000/a@b, me@lab") == "at http://host:5000/a@b, me@lab"


def test_an_outage_is_waited_out_and_any_other_error_is_not():
    def failing(*errors):
        left = list(errors)

        def work():
            if left:
                raise left.pop(0)
            return "answer"

        return work

    def is_outage(error):
        return isinstance(error, ConnectionError)

    assert retry("it", 60, is_outage, failing(ConnectionError(), ConnectionError())) == "answer"
    with pytest.raises(KeyError):
        retry("it", 60, is_outage, failing(KeyError()))
    with pytest.raises(RunFailed, match="cannot reach it: still down"):
        retry("it", 0, is_outage, failing(ConnectionError(), ConnectionError("still down")))
