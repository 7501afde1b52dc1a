"""A loopback stand-in for the part of the Hub's API that huggingface_hub's client uses."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


def _is_lfs(name):
    return name.endswith((".bin", ".parquet", ".npy"))


def _entry(name, data):
    entry = {
        "type": "file",
        "path": name,
        "size": len(data),
        "oid": hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest(),
    }
    lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return entry | ({"lfs": lfs} if _is_lfs(name) else {})


class Hub(ThreadingHTTPServer):
    """Holds one repository, whatever it is called."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions, self.head, self.blobs = {}, None, {}
        self.added, self.served, self.private = [], 0, None
        self.faults = {}  # the status to answer with, by file name
        self.commit({})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def commit(self, files):
        self.head = hashlib.sha1(str(len(self.revisions)).encode()).hexdigest()
        self.revisions[self.head] = files
        return self.head

    def files(self, revision="main"):
        return self.revisions[self.head if revision == "main" else revision]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _entries(self, revision):
        files = self.server.files(revision)
        folders = {name[: match.start()] for name in files for match in re.finditer("/", name)}
        return [_entry(*file) for file in files.items()] + [
            {"type": "directory", "path": name, "oid": "0"} for name in folders
        ]

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        path = unquote(url.path)
        if match := re.fullmatch(r"/api/models/([^/]+/[^/]+)", path):
            return self._send({"id": match[1], "siblings": [{"rfilename": name} for name in hub.files()]})
        if match := re.fullmatch(r"/api/datasets/([^/]+/[^/]+)(?:/revision/(.+))?", path):
            sha = hub.head if match[2] in (None, "main") else match[2]
            known = sha in hub.revisions
            return (
                self._send({"id": match[1], "sha": sha, "private": hub.private})
                if known
                else self._send({}, 404, X_Error_Code="RevisionNotFound")
            )
        if match := re.fullmatch(r"/api/datasets/[^/]+/[^/]+/tree/([^/]+)/?(.*)", path):
            prefix, deep = match[2] + "/" * bool(match[2]), "recursive=true" in url.query.lower()
            below = [entry for entry in self._entries(match[1]) if entry["path"].startswith(prefix)]
            if prefix and not below:
                return self._send({}, 404, X_Error_Code="EntryNotFound")
            return self._send([entry for entry in below if deep or "/" not in entry["path"][len(prefix) :]])
        match = re.fullmatch(r"(?:/datasets)?/[^/]+/[^/]+/resolve/([^/]+)/(.+)", path)
        if match and match[2] in hub.faults:
            return self._send({}, hub.faults[match[2]])
        if not match or (data := hub.files(match[1]).get(match[2])) is None:
            return self._send({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=hub.head)
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X_Repo_Commit": hub.head}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            data = data[int(span[1]) : int(span[2]) + 1 if span[2] else None]
        hub.served += len(data) * (self.command == "GET")
        return self._send(data, 206 if span else 200, **headers)

    do_HEAD = do_GET

    def _body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self._body()
        self._send({})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self._body()
        if path == "/api/repos/create":
            request = json.loads(body)
            created = {"url": f"{hub.url}/datasets/{request['organization']}/{request['name']}"}
            if hub.private is not None:
                return self._send(created, 409)
            hub.private = request.get("private", request.get("visibility") == "private")
            return self._send(created)
        if "/paths-info/" in path:
            wanted = parse_qs(body.decode())["paths"]
            return self._send([entry for entry in self._entries(path.rpartition("/")[2]) if entry["path"] in wanted])
        if "/preupload/" in path:
            modes = [
                (file["path"], "lfs" if _is_lfs(file["path"]) else "regular") for file in json.loads(body)["files"]
            ]
            return self._send(
                {"files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes]}
            )
        if path.endswith("/objects/batch"):
            objects = [
                one | {"actions": {"upload": {"href": f"{hub.url}/lfs/{one['oid']}"}}}
                for one in json.loads(body)["objects"]
            ]
            return self._send({"transfer": "basic", "objects": objects})
        if "/commit/" in path:
            files = dict(hub.files())
            for line in map(json.loads, body.splitlines()):
                kind, value = line["key"], line["value"]
                if kind == "deletedFile":
                    del files[value["path"]]
                elif kind != "header":
                    files[value["path"]] = (
                        hub.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                    )
                    hub.added.append(value["path"])
            return self._send(
                {"commitOid": hub.commit(files), "commitUrl": f"{hub.url}/datasets/o/n/commit/{hub.head}"}
            )
        return self._send({})
