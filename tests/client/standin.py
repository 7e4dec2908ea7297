"""A loopback server that misbehaves on request, and TF Serving's merging of requests, after its source at 2.20.0."""

import contextlib
import http.server
import json
import threading


@contextlib.contextmanager
def listening(answer):
    """Serves `answer(handler, body)`, which gives a status and JSON, or nothing if it has answered by itself."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            if result := answer(self, json.loads(self.rfile.read(int(self.headers["Content-Length"])))):
                data = json.dumps(result[1], ensure_ascii=False, indent=4).encode()
                self.send_response(result[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/models/tfner"
        finally:
            server.shutdown()


def ask_merged(session, requests):
    """Runs requests as one batch, padded with each tensor's first element as in batching/batching_session.cc."""
    inputs = {}
    for name, example in requests[0]["inputs"].items():
        tensors = [request["inputs"][name] for request in requests]
        if isinstance(example[0], list):
            width = max(len(tensor[0]) for tensor in tensors)
            tensors = [[row + [tensor[0][0]] * (width - len(row)) for row in tensor] for tensor in tensors]
        inputs[name] = [row for tensor in tensors for row in tensor]
    outputs = session.ask({"signature_name": requests[0]["signature_name"], "inputs": inputs})["outputs"]
    assert {len(column) for column in outputs.values()} == {len(inputs[name])}
    rows = {key: iter(column) for key, column in outputs.items()}
    return [{key: [next(rows[key]) for _ in tensor] for key in rows} for tensor in tensors]
