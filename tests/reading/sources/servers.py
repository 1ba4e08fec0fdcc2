"""One small server on loopback that plays a web server, the Hub and S3."""

import gzip
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = "datasets/owner/name"
API_LIMIT = 500  # the Hub's, for 5 minutes without a login
PAGE_SIZE = 1000


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.commits = {}  # the files as they were whenever a revision was resolved
        # One for each coming download: a status, (status, headers), "break", or None for success.
        self.failures = []
        self.api_failures = []  # (status, headers) for each coming API call
        self.listing_failures = {}  # from a folder of the bucket to a status for each listing
        self.max_response_bytes = None  # the Hub's is 50 GB
        self.ranges = self.etags = True
        self.gzip = False  # whether to compress in transit, whatever the client accepts
        self.headers = lambda name: {}  # extra headers for a file
        self.redirects = {}  # from a name to an iterator of locations
        self.signature = None  # the exact query that a file's URL must have
        self.downloads = []  # (path with query, headers)
        self.api_calls = []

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
        self.files = self.server.files
        if commit := re.search(r"/([0-9a-f]{40})\b", path):
            self.files, path = self.server.commits[commit[1]], path.replace(commit[1], "main")
        if path.startswith("/api/"):
            self._hub(path.removeprefix(f"/api/{REPOSITORY}"), query)
        elif path.rstrip("/") == "/bucket":
            self._bucket(query.get("prefix", [""])[0], "delimiter" in query)
        elif locations := self.server.redirects.get(path.rpartition("/resolve/main")[2]):
            self._send(302, headers={"Location": next(locations)})
        elif self.server.signature not in (None, url.query):
            self._send(403)
        else:
            self._file(re.sub(f"^/(bucket/|{REPOSITORY}/resolve/main/)?", "", path))

    do_HEAD = do_POST = do_GET

    def _send(self, status, headers=None, body=b"", sent=None):
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:sent])

    def _file(self, name):
        server, failure = self.server, None
        if (data := self.files.get(name)) is None:
            return self._send(404)
        if self.command == "GET":
            server.downloads.append((self.path, self.headers))
            failure = server.failures.pop(0) if server.failures else None
        if failure not in (None, "break"):
            return self._send(*(failure if isinstance(failure, tuple) else [failure]))
        status, headers = 200, {"ETag": f'"{_etag(data)}"'} if server.etags else {}
        if server.gzip and (self.command == "GET" or server.gzip == "always"):
            headers = {"ETag": f'W/"{_etag(data)}-gzip"', "Content-Encoding": "gzip"}
            data = gzip.compress(data, 1, mtime=0)
        if server.ranges and (span := re.match(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            start, part = int(span[1]), data[int(span[1]) : int(span[2] or len(data)) + 1]
            headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
            status, data = 206, part
        if self.command == "GET" and len(data) > (server.max_response_bytes or len(data)):
            return self._send(400)
        headers |= server.headers(name)
        return self._send(status, headers, data, len(data) // 2 if failure else None)

    def _entries(self, prefix, recursive):
        """(name, data), with None for a folder's data."""
        entries = {}
        for name, data in sorted(self.files.items()):
            if name.startswith(prefix):
                head, slash, _ = name.removeprefix(prefix).partition("/")
                entries |= {prefix + head: None} if slash and not recursive else {name: data}
        return entries.items()

    def _bucket(self, prefix, shallow):
        if statuses := self.server.listing_failures.get(prefix):
            return self._send(statuses.pop(0))
        items = "".join(
            f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>"
            if data is None
            else f"<Contents><Key>{name}</Key><Size>{len(data)}</Size>"
            f'<ETag>"{_etag(data)}"</ETag></Contents>'
            for name, data in self._entries(prefix, not shallow)
        )
        count = f"<KeyCount>{len(items) and 1}</KeyCount>"
        return self._send(200, body=f"<ListBucketResult>{count}{items}</ListBucketResult>".encode())

    def _hub(self, path, query):
        server, headers = self.server, {}
        server.api_calls.append(path)
        if len(server.api_calls) > API_LIMIT:
            return self._send(429, {"RateLimit": '"api";r=0;t=3000'})
        if server.api_failures:
            return self._send(*server.api_failures.pop(0))
        if not path.startswith("/tree/main"):
            sha = _etag(repr(self.files).encode())[:40]
            server.commits[sha] = dict(self.files)
            return self._send(200, body=json.dumps({"id": "owner/name", "sha": sha}).encode())
        prefix = f"{path.removeprefix('/tree/main')}/".lstrip("/")
        entries = list(self._entries(prefix, query.get("recursive", [""])[0].lower() == "true"))
        start = int(query.get("cursor", [0])[-1])
        if len(entries) > start + PAGE_SIZE:
            headers["Link"] = f'<{server.url}{self.path}&cursor={start + PAGE_SIZE}>; rel="next"'
        rows = [
            {"path": name, "oid": _etag(data or b""), "size": len(data or b"")}
            | {"type": "directory" if data is None else "file"}
            for name, data in entries[start : start + PAGE_SIZE]
        ]
        return self._send(200, headers, json.dumps(rows).encode())
