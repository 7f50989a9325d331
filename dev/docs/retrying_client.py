"""Makes 50 calls at once with gRPC's own retry policy (gRFC A6), and prints how they ended.

Usage: retrying_client.py PORT
"""

import json
import sys
from collections import Counter

import grpc

CALLS = 50
PATIENCE_SECONDS = 30
SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{"service": "Reports"}],
            "retryPolicy": {
                "maxAttempts": 4,
                "initialBackoff": "0.5s",
                "maxBackoff": "5s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ]
}


def main(port: int) -> None:
    options = [
        ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
        ("grpc.enable_http_proxy", 0),
    ]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        write: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        write = channel.unary_unary("/Reports/Write")
        # An empty message asks for a report of no pages.
        calls = [write.future(b"", timeout=PATIENCE_SECONDS) for _ in range(CALLS)]
        codes = Counter(call.code().name for call in calls)
    for code, count in sorted(codes.items()):
        print(code, count)


if __name__ == "__main__":
    main(int(sys.argv[1]))
