"""ONNX Runtime sessions."""

import os

import pytest

from flawline.inference.session import open_session


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_thread_count_follows_the_cpu_affinity(bundle, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process_id: {4, 5, 6})
    assert open_session(bundle / "model.onnx").get_session_options().intra_op_num_threads == 3
