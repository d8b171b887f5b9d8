"""Zip files as a data source."""

import zipfile

import pytest
from support.datasets import make_noise_image, make_voc_xml, read_annotations, write_files

from flawline import FlawlineError

BOX = (8, 6, 24, 30)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_zip_gives_the_same_annotations_as_its_directory(tmp_path):
    files = {"images/a.jpg": make_noise_image(0), "labels/a.xml": make_voc_xml([("c", BOX)])}
    root = write_files(tmp_path / "data", files | {"images/b.jpg": make_noise_image(1)})
    write_files(root, {"x/b.xml": make_voc_xml([])})
    members = {f"{path.parent.name}\\{path.name}": path.read_bytes() for path in root.glob("*/*")}
    archive = write_zip(tmp_path / "data.zip", members | {"__MACOSX/images/b.jpg": "metadata"})
    expected = {"images/a.jpg": [("c", BOX)], "images/b.jpg": []}
    assert read_annotations(archive) == read_annotations(root) == expected
    with pytest.raises(FlawlineError, match=r"data\.zip/x/b\.xml: it is not valid XML"):
        read_annotations(write_zip(archive, members | {"x\\b.xml": "<"}))


def test_an_unsafe_or_corrupt_source_is_rejected(tmp_path, monkeypatch):
    with pytest.raises(FlawlineError, match="points outside the archive"):
        read_annotations(write_zip(tmp_path / "a.zip", {"../a.jpg": ""}))
    monkeypatch.setattr("flawline.data.ingest.archive._ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(FlawlineError, match="over the limit of 100 times"):
        read_annotations(write_zip(tmp_path / "a.zip", {"a.bmp": bytes(10**6)}))
    (tmp_path / "a.zip").write_text("no zip")
    with pytest.raises(FlawlineError, match="cannot be extracted"):
        read_annotations(tmp_path / "a.zip")
    with pytest.raises(FlawlineError, match="directories deep, and the limit is 32"):
        read_annotations(write_files(tmp_path / "deep", {"a/" * 40 + "a.jpg": make_noise_image(1)}))
