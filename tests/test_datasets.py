"""Downloads are tried against a server on this machine, never against the public addresses."""

import functools
import hashlib
import socket
import tarfile
import threading
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from bbias_helpers import DataError
from bbias_helpers.reading import datasets, input_files, read_items, read_judgments

from .helpers.small_tables import DATA


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("BBIAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # bound, so that nobody else takes it, and not listening
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def host(offline, monkeypatch, tmp_path):
    """`host.publish` serves stand-ins at a dataset's own paths, and pins their hashes."""
    root, requests = tmp_path / "host", []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    def publish(name, contents):
        dataset, hashes = datasets.DATASETS[name], {}
        for file, content in zip(dataset.files, contents, strict=True):
            (path := root / dataset.folder / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            hashes[file] = hashlib.sha256(content).hexdigest()
        monkeypatch.setitem(datasets.DATASETS, name, replace(dataset, files=hashes))
        return path

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
        yield SimpleNamespace(publish=publish, requests=requests)
        server.shutdown()


COMMENTS = (
    b'{"01": {"text": "a", "media": "m", "type": "scam"}, "02": {"text": "b", "media": "m", "type": "real"}}'
)


def test_a_dataset_is_downloaded_once_and_brings_its_settings_and_credit(host):
    host.publish("scamspot", [COMMENTS])
    items = read_items("dataset:scamspot")
    assert items.to_numpy().tolist() == [["01", "a", "m", 1], ["02", "b", "m", 0]]
    assert "Erben" in items.attrs["notes"][0]
    assert "Licence" in items.attrs["notes"][0]
    assert read_items("dataset:scamspot", positive="real")["gold"].tolist() == [0, 1]
    assert [path.read_bytes() for path in input_files("dataset:scamspot")] == [COMMENTS]
    assert len(host.requests) == 1
    assert "84f5ef098052b06f41dd66bb6035429b32879da4" in host.requests[0]


def test_each_youtube_file_is_a_group(host):
    host.publish("youtube-spam", [b"COMMENT_ID,CONTENT,CLASS\nc%d,hi,%d\n" % (n, n % 2) for n in range(5)])
    items = read_items("dataset:youtube-spam")
    assert items["group"].tolist()[::4] == ["Youtube01-Psy", "Youtube05-Shakira"]
    assert items["gold"].tolist() == [0, 1, 0, 1, 0]


def test_snow_comes_out_of_its_archive_with_texts(host, tmp_path):
    with tarfile.open(tmp_path / "all.tgz", "w:gz") as archive:
        archive.add(DATA / "gold.csv", "temp.standardized.tsv")
        archive.add(DATA / "snow.tsv", "./rte.standardized.tsv")
    texts = b'id\tvalue\ttask\ttext\thypothesis\n0001\tTRUE\tCD\t"Yes," I said.\tI spoke.\n'
    host.publish("snow-rte", [(tmp_path / "all.tgz").read_bytes(), texts])
    judgments = read_judgments("dataset:snow-rte")
    assert judgments.drop(columns="text").equals(read_judgments(DATA / "snow.tsv"))
    assert set(judgments["text"].dropna()) == {'"Yes," I said.\nI spoke.'}
    assert read_items("dataset:snow-rte")["gold"].tolist() == [1]


def test_a_wrong_download_is_refused_and_an_altered_copy_is_replaced(host, tmp_path):
    served = host.publish("scamspot", [COMMENTS])
    served.write_bytes(COMMENTS + b" ")
    with pytest.raises(DataError, match=hashlib.sha256(COMMENTS).hexdigest()):
        read_items("dataset:scamspot")
    assert not list((tmp_path / "cache").rglob("*.json"))
    served.write_bytes(COMMENTS)
    input_files("dataset:scamspot")[0].write_text("altered")
    assert len(read_items("dataset:scamspot")) == 2


def test_offline_the_message_says_where_to_put_the_file(monkeypatch, tmp_path):
    pinned = {"comments_extracted.json": hashlib.sha256(COMMENTS).hexdigest()}
    monkeypatch.setitem(datasets.DATASETS, "scamspot", replace(datasets.DATASETS["scamspot"], files=pinned))
    with pytest.raises(DataError, match=datasets.HOST) as error:
        read_items("dataset:scamspot")
    Path(str(error.value).partition("save it as ")[2][:-1]).write_bytes(COMMENTS)
    assert len(read_items("dataset:scamspot")) == 2


def test_wrong_names_and_uses_are_explained():
    with pytest.raises(DataError, match="'snow-rte'"):
        read_items("dataset:snow")
    with pytest.raises(DataError, match="items_file"):
        read_judgments("dataset:scamspot")


def test_the_pins_and_settings_fit_the_real_files(host, shared):
    record = (shared / "README.md").read_text(encoding="utf-8")
    for dataset in datasets.DATASETS.values():
        owner, repository, commit, folder = dataset.folder.split("/", 3)
        assert all(
            part in record for part in (f"{owner}/{repository}", commit, folder, *dataset.files.values())
        )
    host.publish(
        "youtube-spam", [path.read_bytes() for path in sorted(shared.glob("comments/youtube/*.csv"))]
    )
    assert read_items("dataset:youtube-spam").groupby("group").size().tolist() == [350, 350, 438, 446, 369]
    host.publish("scamspot", [(shared / "comments/scamspot/comments_extracted.json").read_bytes()])
    assert read_items("dataset:scamspot")["gold"].value_counts().to_dict() == {0: 2294, 1: 1150}
