import os
import sys

import pytest

from mirage_sdk import Mount


def test_the_callers_own_python_runs_on_the_staged_files(connect, tmp_path, monkeypatch):
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs FUSE")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    (tmp_path / "p").mkdir()
    mount = Mount(tmp_path / "p", "/p", "write", scratch=["*.tmp"])
    code = "import sys; print(sys.prefix); open('/p/a', 'w'); open('/p/b.tmp', 'w')"
    with connect() as mirage, mirage.mount(mount, programs=["python3"]) as ws:
        assert ws.exec('python3 -c "$1"', code).text == f"{sys.prefix}\n"
        assert ws.exec("git --version").exit_code == 127
        assert [change.path for change in ws.status()] == ["/p/a"]
        ws.sync()


def test_one_name_is_no_list_of_programs(operator):
    with pytest.raises(TypeError, match="list of names"):
        operator.mount(programs="git")
