"""What a push does to a bucket, in a process that lives on after a failure."""

import threading

import pytest

from spherical import SphericalError
from spherical.hub.bucket import Folder
from spherical.hub.fetch import download_run, list_runs
from spherical.hub.publish import publish
from tests.hub.conftest import URI, small_run
from tests.loopback_hub import READ_TOKEN, WRITE_TOKEN


def latest():
    return Folder(URI).latest()


def is_batch(path, body, word):
    return path.endswith("/batch") and word in body


def wait_for_threads(before):
    for thread in set(threading.enumerate()) - before:
        thread.join(10)


def test_a_public_bucket_is_refused_before_any_upload(client):
    client.visibility = "public"
    with pytest.raises(SphericalError, match="team/models is public, so nothing was uploaded"):
        publish(URI, small_run("a"))
    assert not [path for path in client.requests if "xet" in path or "batch" in path]
    assert not publish(URI, small_run("a"), private=False).private and client.files


def test_corrected_results_are_a_new_run_and_new_timings_are_not(client, tmp_path):
    def timed(accuracy, milliseconds):
        pages = dict.fromkeys(["report.md", "README.md", "latency.json"], accuracy + milliseconds)
        return publish(URI, small_run("a", **pages, **{"metrics.json": accuracy}))

    wrong = timed(b"50%", b"1 ms")
    assert timed(b"50%", b"2 ms") == (wrong.run, False, True)
    right = timed(b"90%", b"3 ms")
    assert right.uploaded and latest() == right.run != wrong.run
    for run, report in (wrong.run, "50%1 ms"), (right.run, "90%3 ms"):
        download_run(URI, tmp_path / run, run)
        assert (tmp_path / run / "report.md").read_text() == report


@pytest.mark.parametrize(
    ("fault", "step"),
    [
        (429, "m.pt"),
        ("partial", "m.pt"),
        (500, "manifest"),
        ("drop", "latest"),
        ("partial", "latest"),
    ],
)
def test_a_failed_push_leaves_the_previous_run_and_a_retry_completes(client, fault, step):
    first = publish(URI, small_run("a")).run
    client.fault = lambda path, body: fault if is_batch(path, body, step) else None
    with pytest.raises(SphericalError, match=URI):
        publish(URI, small_run("b"))
    assert latest() == first
    client.fault = lambda path, body: None
    assert publish(URI, small_run("b")).run == latest() != first


@pytest.mark.parametrize(
    ("step", "answer", "newer"),
    [
        ("manifest", None, True),
        ("latest", 429, False),
        ("latest", None, False),
        ("latest", None, True),
        ("latest", "unanswered", False),
    ],
)
def test_a_push_that_timed_out_does_not_move_latest_later(client, step, answer, newer):
    expected = publish(URI, small_run("a")).run
    threads, held, release = set(threading.enumerate()), threading.Event(), threading.Event()

    def hold(path, body):
        if is_batch(path, body, step) and not held.is_set():
            held.set()
            release.wait(30)
            return answer
        return None

    client.fault = hold
    # A busy machine may run out of time before it gets as far as the step.
    for timeout in (0.3, 2, 10):
        if not held.is_set():
            with pytest.raises(SphericalError, match="did not finish"):
                publish(URI, small_run("b"), timeout=timeout)
    if newer:
        expected = publish(URI, small_run("c")).run
    moves = client.batches.count(["digits/latest.json"])
    release.set()
    wait_for_threads(threads)
    assert held.is_set() and latest() == expected
    # Only a request that the Hub held already can move it at all, and is then taken back.
    in_flight = step == "latest" and answer != 429
    assert client.batches.count(["digits/latest.json"]) - moves == (2 if in_flight else 0)


def test_a_first_push_whose_move_is_never_confirmed_leaves_no_latest(client):
    client.fault = lambda path, body: (
        "unanswered" if is_batch(path, body, "latest") and "addFile" in body else None
    )
    with pytest.raises(SphericalError, match="did not confirm it as the latest"):
        publish(URI, small_run("a"))
    assert [run["latest"] for run in list_runs(URI)] == [False]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_asked_again_to_create_and_describe_the_bucket(client, status):
    answers = iter([status, None, status])
    client.fault = lambda path, body: next(answers, None)
    assert publish(URI, small_run("a")).private and client.visibility == "private"


@pytest.mark.parametrize("route", ["/models", "/xet-write-token", "/batch"])
def test_a_refusal_gives_the_hubs_own_words_and_no_token(client, route):
    words = f"Storage quota exceeded for {WRITE_TOKEN}"
    client.fault = lambda path, body: (403, words) if path.endswith(route) else None
    with pytest.raises(SphericalError, match=r"Storage quota exceeded for \*\*\*") as caught:
        publish(URI, small_run("a"))
    assert "read-only" not in str(caught.value)


@pytest.mark.parametrize(
    ("token", "words"),
    [("", "none is set"), ("hf_wrong", "missing or invalid"), (READ_TOKEN, "read-only")],
)
def test_token_faults_are_named(client, monkeypatch, token, words):
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(client.folder / "none"))
    client.visibility = "private"
    with pytest.raises(SphericalError, match=words):
        publish(URI, small_run("a"))
    assert bool(client.requests) == bool(token) and not client.files
