"""Directory names that denote good parts or a split."""

from flawline.data.formats.naming import is_normal_name, parse_split_name


def test_only_a_complete_name_denotes_good_parts():
    good = ["good", "OK", "train_good", "defect-free", "no_defect", "good parts", "良品", "ok2"]
    others = [
        "not_ok",
        "NOK",
        "no good",
        "abnormal",
        "不良品",
        "不合格",
        "good_light",
        "book",
        "lead_free",
        "not_defect_free",
        "batch2_black_background",
        "defect",
    ]
    assert list(filter(is_normal_name, good + others)) == good


def test_split_names_are_recognized():
    names = ["Training", "valid", "instances_val2017", "test_set", "trainval", "contest", "valve"]
    assert list(map(parse_split_name, names)) == [
        "train",
        "val",
        "val",
        "test",
        "trainval",
        None,
        None,
    ]
