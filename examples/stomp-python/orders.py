"""Orders and their fills, over STOMP: a worker takes each order and replies in one transaction.

ringcast serve --stomp 127.0.0.1:61613
python3 orders.py [HOST:PORT]
"""

import json
import sys
from queue import SimpleQueue

import stomp
from stomp.utils import Frame

ORDERS = "/queue/orders"
FILLS = "/temp-queue/fills"
PATIENCE_S = 10


class Inbox(stomp.ConnectionListener):
    """Hands the frames that stomp.py's thread receives to the main one."""

    def __init__(self) -> None:
        self.frames: SimpleQueue[Frame] = SimpleQueue()

    def on_message(self, frame: Frame) -> None:
        self.frames.put(frame)

    def on_error(self, frame: Frame) -> None:
        self.frames.put(frame)

    def next(self) -> Frame:
        frame = self.frames.get(timeout=PATIENCE_S)
        if frame.cmd == "ERROR":
            sys.exit(f"the broker refused: {frame.headers['message']}")
        return frame


def connect(address: str) -> tuple[stomp.Connection12, Inbox]:
    host, _, port = address.rpartition(":")
    connection, inbox = stomp.Connection12([(host, int(port))], heartbeats=(5000, 5000)), Inbox()
    connection.set_listener("inbox", inbox)
    connection.connect(wait=True)
    return connection, inbox


def main(address: str = "127.0.0.1:61613") -> None:
    (trader, fills), (worker, orders) = connect(address), connect(address)
    trader.subscribe(FILLS, id="fills")
    worker.subscribe(ORDERS, id="orders", ack="client-individual", headers={"prefetch-count": 1})

    sizes = {"EURUSD": 100, "GBPUSD": 250, "USDJPY": 75}
    for symbol, size in sizes.items():
        headers = {"persistent": "true", "reply-to": FILLS, "correlation-id": symbol}
        order = json.dumps({"symbol": symbol, "size": size})
        trader.send(ORDERS, order, content_type="application/json", headers=headers)

    for _ in sizes:
        frame, transaction = orders.next(), worker.begin()
        headers = {"correlation-id": frame.headers["correlation-id"], "transaction": transaction}
        fill = f"filled {json.loads(frame.body)['size']}"
        worker.send(frame.headers["reply-to"], fill, headers=headers)
        worker.ack(frame.headers["ack"], transaction=transaction)
        worker.commit(transaction)

    for _ in sizes:
        frame = fills.next()
        print(frame.headers["correlation-id"], frame.body)

    worker.disconnect()
    trader.disconnect()


if __name__ == "__main__":
    main(*sys.argv[1:])
