"""Storage and its lock on a real S3 server."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import boto3
import pytest

from aerograsp.pipeline.core.errors import BadInput, RetryableError, RunFailed
from aerograsp.pipeline.storage.bucket import _client


def plain_client(storage):
    return boto3.client("s3", endpoint_url=storage.endpoint)


def test_a_listing_goes_past_one_page_and_stays_within_its_folder(s3):
    storage, names = s3.storage("listing"), [f"é {i:04}" for i in range(1005)]
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda key: storage.write(key, b""), [*(f"seed1/{name}" for name in names), "seed10/a"]
            )
        )
    assert storage.names("seed1") == names and storage.within("seed10").names("") == ["a"]
    storage.discard("seed10/a")
    assert not storage.exists("seed10/a") and storage.exists("seed1/é 0000")


def test_an_object_whose_bytes_changed_is_set_aside(s3):
    storage = s3.storage("changed")
    storage.write("a", b"one, two")
    assert storage.read("a") == b"one, two"
    place, client = {"Bucket": "lab", "Key": "changed/a"}, plain_client(storage)
    client.put_object(**place, Body=b"one", Metadata=client.head_object(**place)["Metadata"])
    with pytest.raises(RetryableError, match=r"s3://lab/changed/a is damaged \(its checksum differs"):
        storage.read("a")
    assert storage.names("") == ["a.damaged"]


def test_the_server_refuses_bytes_that_changed_on_the_way(s3, monkeypatch):
    storage = s3.storage("refused")
    storage.write("a", b"old")
    monkeypatch.setattr("aerograsp.pipeline.storage.bucket._md5", lambda data: "A" * 22 + "==")
    with pytest.raises(RunFailed):
        storage.write("a", b"new")
    assert storage.get("a")["Body"] == b"old"


def test_a_write_carries_one_checksum_and_is_sent_again_if_it_was_damaged_on_the_way(s3):
    storage, sent = s3.storage("resent"), []

    def damage_the_first(request, **_):
        sent.append({name.lower() for name in request.headers})
        if len(sent) == 1:
            request.headers.replace_header("Content-MD5", "A" * 22 + "==")

    events = _client(storage.endpoint).meta.events
    events.register("before-sign.s3.PutObject", damage_the_first)
    try:
        storage.write("a", b"whole")
    finally:
        events.unregister("before-sign.s3.PutObject", damage_the_first)
    assert storage.read("a") == b"whole" and len(sent) == 2
    assert "content-md5" in sent[1] and not any("checksum" in name for name in sent[1])


@pytest.mark.parametrize(
    ("args", "variables", "cause"),
    [
        ("s3://nowhere/a?endpoint={s3}", {}, "NoSuchBucket"),
        ("s3://lab/a?endpoint={s3}", {"AWS_SECRET_ACCESS_KEY": "mistyped"}, "SignatureDoesNotMatch"),
        ("s3://lab/a?endpoint=http://127.0.0.1:9", {}, "cannot reach s3://lab/a"),
    ],
)
def test_a_storage_that_cannot_be_used_is_named_at_once(s3, args, variables, cause):
    storage = args.format(s3=s3.storage("").endpoint)
    alone = {"RAY_ADDRESS": "", "MLFLOW_TRACKING_URI": ""}
    output = s3.run("", "teacher", f"storage={storage}", on="laptop", **alone, **variables).ends_with(3)
    start, message = output.splitlines()
    assert start.startswith("Starting teacher") and cause in message and "mistyped" not in output


def test_of_several_who_want_the_lock_at_once_one_gets_it_and_then_frees_it(s3):
    storage = s3.storage("contest")

    def take(_):
        try:
            (lease := storage.locked()).__enter__()
        except BadInput as refusal:
            assert "another command is training in s3://lab/contest" in str(refusal)
            return None
        return lease

    with ThreadPoolExecutor(6) as threads:
        (winner,) = filter(None, threads.map(take, range(6)))
    assert take(0) is None
    with replace(storage, prefix="contest2/").locked():
        winner.__exit__()
    assert storage.names("") == []


def test_a_damaged_lock_expires(s3):
    storage = s3.storage("blank")
    storage.write("training.lock", b"")
    with storage.locked():
        assert b"token" in storage.read("training.lock")


def test_a_holder_that_stalls_loses_the_lock_and_stops_when_it_wakes(s3):
    storage = s3.storage("stall")
    script = f"""
import os, signal, time
from aerograsp.pipeline.storage.bucket import Bucket
with {storage!r}.locked():
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(60)
"""
    holder = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    holder.stdout.readline()
    with storage.locked():
        holder.send_signal(signal.SIGCONT)
        assert holder.wait() == 3 and b"took over" in holder.stderr.read()
        assert storage.exists("training.lock")
