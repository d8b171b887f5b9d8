"""The audit of a scan."""

from support.datasets import (
    make_noise_image,
    make_voc_xml,
    scan_directory,
    write_files,
    write_voc_image,
)

from flawline.data.ingest.audit import create_audit, print_audit


def test_the_audit_lists_exact_duplicates(tmp_path, capsys):
    files = {
        f"{name}.png": make_noise_image(seed) for name, seed in {"a": 0, "b": 1, "c": 0}.items()
    }
    audit = create_audit(
        scan_directory(
            write_files(tmp_path, files | {f"{name}.xml": make_voc_xml([]) for name in "abc"})
        )
    )
    assert audit.duplicates == [["a.png", "c.png"]]
    print_audit(audit, verbose=True)
    assert "Exact duplicates: a.png, c.png" in capsys.readouterr().out


def test_the_audit_is_stored_under_the_keys_of_earlier_releases(tmp_path):
    write_voc_image(tmp_path, "a", [("pit", (-1, 6, 24, 30))])
    stored = create_audit(scan_directory(tmp_path)).model_dump()
    assert stored.pop("counts")["train"] == {
        "images": 1,
        "good": 0,
        "boxes": {"pit": 1},
        "groups": 1,
    }
    assert stored == {
        "formats": {"Pascal VOC": 1},
        "box_sizes": {"pit": [[24, 24]] * 3},
        "leaked": {},
        "faults": 0,
        "findings": [{"file": "JPEGImages/a.jpg", "action": "clipped a box of pit to the image"}],
        "duplicates": [],
    }
