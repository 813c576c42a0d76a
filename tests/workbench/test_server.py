"""Who is answered, and how the command starts and stops."""

import http.client
import json
import re
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from icpath.workbench.guard import MOST_BYTES


def test_only_the_page_itself_is_answered(loans, serve_apart, tmp_path, command):
    loans.model.save(tmp_path / "model.json")
    server = serve_apart("model.json", loans.path, "-o", "out.json")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{48}/", server.address)
    own = urlsplit(server.address)

    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection(own.hostname, own.port)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, headers)
        with connection.getresponse() as response:
            found = response.status, response.read()
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        connection.close()
        return found

    drop = json.dumps({"revision": 0, "edits": [{"edit": "DropFeature", "feature": "home"}]})
    for name, body in [("", None), ("main.js", None), ("api/state", "{}"), ("api/change", drop)]:
        for start in ("/", f"/{'0' * 48}/", own.path[:-2] + "/", "/%C3%A9/"):
            assert ask(start + name, body) == (403, b"")
        for headers in (
            {"Host": f"localhost:{own.port}"},
            {"Host": "example.invalid"},
            {"Origin": "http://example.invalid"},
            {"Origin": f"http://127.0.0.1:{own.port + 1}"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert ask(own.path + name, body, **headers) == (403, b"")
    for name in ("../model.json", "..%2Fapi.py", "%2E%2E/server.py", "model.json", "types.d.ts"):
        assert ask(own.path + name)[0] == 404
    assert ask(own.path + "api/change", "", Content_Length=str(MOST_BYTES + 1)) == (413, b"")
    assert ask(own.path + "api/change", "", Transfer_Encoding="chunked") == (411, b"")
    for body in ("[", '{"edits": 1}', '{"path": "model.json"}', b'{"reason": "\xff"}'):
        assert ask(own.path + "api/change", body)[0] == 400

    assert ask(own.path, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200  # a link that was followed
    status, state = ask(own.path + "api/state", "{}", Origin=f"http://{own.netloc}")
    assert status == 200 and json.loads(state)["result"]["steps"] == []
    command("edit", "model.json", loans.path, "-o", "out.json", fails="Another workbench is editing out.json")

    server.interrupt()
    assert server.process.wait() == 0 and server.process.stdout.read() == ""
    assert [each.name for each in tmp_path.iterdir()] == ["model.json"]


def test_it_listens_on_the_loopback_address_alone():
    from icpath.workbench.server import listen

    with listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_what_keeps_it_from_starting_is_named(loans, command, monkeypatch):
    loans.model.save("model.json")
    loans.rows.drop("debt_ratio").write_csv("lacking.csv")
    start = "edit", "model.json", loans.path, "-o", "out.json"
    with socket.create_server(("127.0.0.1", 0)) as busy:
        command(*start, "--port", port := busy.getsockname()[1], fails=f"Port {port} is in use")
    command("edit", "model.json", "lacking.csv", "-o", "out.json", fails="the data lacks: 'debt_ratio'")
    command(*start, "--test", "lacking.csv", fails="the data lacks: 'debt_ratio'")
    command(*start, "--test", "lacking.csv", "--holdout", 0.2, fails="not both")
    command(*start, "--holdout", 1, fails="from 0 to 0.9")
    command("edit", "model.json", "-", "-o", "out.json", fails="cannot read a pipe")
    command("edit", "model.json", "absent.csv", "-o", "out.json", fails="absent.csv: No such file")
    command("edit", "model.json", "lacking.csv", "-o", "lacking.csv", fails="also an input")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    command(*start, fails='pip install ".[workbench]"')
    assert sorted(each.name for each in Path().iterdir()) == ["lacking.csv", "model.json"]
