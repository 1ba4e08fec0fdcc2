"""One small server on loopback that plays a web server, the Hub and S3."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = "datasets/owner/name"


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.failures = []  # one for each coming download: a status, or "break"
        self.ranges = self.etags = True
        self.downloads = []  # (path with query, headers)

    def handle_error(self, request, address):
        """A client may hang up when it has read enough."""


def _etag(data):
    return hashlib.sha256(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        path, query = unquote(url.path), parse_qs(url.query)
        if path.startswith("/api/"):
            self._hub(path.removeprefix(f"/api/{REPOSITORY}"), query)
        elif path.rstrip("/") == "/bucket":
            self._bucket(query.get("prefix", [""])[0], "delimiter" in query)
        else:
            self._file(re.sub(f"^/(bucket/|{REPOSITORY}/resolve/main/)?", "", path))

    do_HEAD = do_POST = do_GET

    def _send(self, status, body=b"", headers=(), sent=None):
        self.send_response(status)
        for header in [("Content-Length", len(body)), *headers]:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:sent])

    def _file(self, name):
        server, failure = self.server, None
        if (data := server.files.get(name)) is None:
            return self._send(404)
        if self.command == "GET":
            server.downloads.append((self.path, self.headers))
            failure = server.failures.pop(0) if server.failures else None
        if isinstance(failure, int):
            return self._send(failure)
        status, headers = 200, [("ETag", f'"{_etag(data)}"')] * server.etags
        if server.ranges and (span := re.match(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            start, part = int(span[1]), data[int(span[1]) : int(span[2] or len(data)) + 1]
            headers.append(("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(data)}"))
            status, data = 206, part
        return self._send(status, data, headers, len(data) // 2 if failure else None)

    def _entries(self, prefix, recursive):
        """(name, data), with None for a folder's data."""
        entries = {}
        for name, data in sorted(self.server.files.items()):
            if name.startswith(prefix):
                head, slash, _ = name.removeprefix(prefix).partition("/")
                entries |= {prefix + head: None} if slash and not recursive else {name: data}
        return entries.items()

    def _bucket(self, prefix, shallow):
        items = "".join(
            f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>"
            if data is None
            else f"<Contents><Key>{name}</Key><Size>{len(data)}</Size>"
            f'<ETag>"{_etag(data)}"</ETag></Contents>'
            for name, data in self._entries(prefix, not shallow)
        )
        count = f"<KeyCount>{len(items) and 1}</KeyCount>"
        self._send(200, f"<ListBucketResult>{count}{items}</ListBucketResult>".encode())

    def _hub(self, path, query):
        if path.startswith("/tree/main"):
            prefix = f"{path.removeprefix('/tree/main')}/".lstrip("/")
            entries = self._entries(prefix, query.get("recursive", [""])[0].lower() == "true")
        elif path.startswith("/paths-info"):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            entries = [(name, self.server.files[name]) for name in parse_qs(body)["paths"]]
        else:
            return self._send(200, json.dumps({"id": "owner/name", "sha": "0" * 40}).encode())
        rows = [
            {"path": name, "oid": _etag(data or b""), "size": len(data or b"")}
            | {"type": "directory" if data is None else "file"}
            for name, data in entries
        ]
        return self._send(200, json.dumps(rows).encode())
