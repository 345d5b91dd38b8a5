import json
import os

import pytest
from command import call, refusal


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / 'a "quoted"\nnamé'
    monkeypatch.setenv("FRIT_CACHE_DIR", str(folder))
    return folder


def usage(*words):
    return json.loads(call("cache", *words, "--json").stdout)


def test_the_cache_is_shown_and_cleared(cache, tmp_path, monkeypatch):
    assert usage() == {"folder": str(cache), "entries": 0, "bytes": 0, "limit": 256 * 2**20}
    assert not cache.exists()

    (tmp_path / "m.frit").write_text("frit 1\n%x = input f32[3]\n%y = neg %x\noutput %y\n")
    call("run", tmp_path / "m.frit", "--random")
    blocks = sum(-(-path.stat().st_size // 4096) for path in cache.iterdir())
    monkeypatch.setenv("FRIT_CACHE_MIB", "7")
    assert usage() == {"folder": str(cache), "entries": 2, "bytes": blocks * 4096, "limit": 7 << 20}
    folder, entries, size = call("cache").stdout.splitlines()
    assert folder.endswith('a "quoted"\\x0anamé') and entries == "entries: 2"
    assert size == "size:    0.0 MiB of at most 7 MiB"

    (cache / "mine.so").touch()
    assert usage("clear")["entries"] == 0
    assert os.listdir(cache) == ["mine.so"]


def test_wrong_requests_are_refused(cache, monkeypatch):
    assert "cache does not take 'clean'" in refusal("cache", "clean", status=2)
    assert "cache does not take 'all'" in refusal("cache", "clear", "all", status=2)
    cache.touch()
    assert "it is not a folder" in refusal("cache", "clear")
    monkeypatch.setenv("FRIT_CACHE_MIB", "-1")
    assert "FRIT_CACHE_MIB must be a number" in refusal("cache")
