"""A slow web application: application.py PORT [REDIS_PORT]. Each request sleeps, or runs a slow script in Redis."""

import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

SLOW_SCRIPT = b"""EVAL "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end \
local stop = now() + 0.03 while now() < stop do end return 1" 0\r\n"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if redis:
            redis.sendall(SLOW_SCRIPT)
            assert redis.recv(100) == b":1\r\n"
        else:
            time.sleep(0.03)
        self.send_response_only(204)
        self.end_headers()


redis = socket.create_connection(("127.0.0.1", int(sys.argv[2]))) if sys.argv[2:] else None
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
