"""stomp.py against a real broker, in each version and over WebSocket. Run by tools/test-stomp."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import stomp
from stomp.adapter.ws import WSStompConnection
from stomp.utils import Frame

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PATIENCE_S = 30


class Inbox(stomp.ConnectionListener):
    def __init__(self) -> None:
        self.frames: SimpleQueue[Frame] = SimpleQueue()

    def on_message(self, frame: Frame) -> None:
        self.frames.put(frame)

    on_error = on_receipt = on_message

    def next(self) -> Frame:
        return self.frames.get(timeout=PATIENCE_S)


class StompPy(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "ringcast.conf").write_text("listen = tcp://127.0.0.1:0\nstore = data\n")
        for name in ("queues.conf", "topics.conf"):
            (folder / name).write_text(">\n")
        serve = [os.environ["RINGCAST"], "serve", "--config", str(folder), "--idle", "sleep"]
        serve += ["--http", "off", "--stomp", "127.0.0.1:0"]
        broker = self.enterContext(subprocess.Popen(serve, stderr=subprocess.PIPE, text=True))
        self.addCleanup(broker.kill)
        assert broker.stderr
        ports = (re.search(r"stomp://127.0.0.1:(\d+)", line) for line in broker.stderr)
        self.port = int(next(filter(None, ports))[1])

    def connect(self, kind: type = stomp.Connection12, **options: object) -> tuple[Any, Inbox]:
        connection, inbox = kind([("127.0.0.1", self.port)], **options), Inbox()
        connection.set_listener("inbox", inbox)
        connection.connect(wait=True, headers={"client-id": kind.__name__})
        return connection, inbox

    def test_each_version_acknowledges_in_its_own_way(self) -> None:
        for kind, names in [
            (stomp.Connection10, ["message-id"]),
            (stomp.Connection11, ["message-id", "subscription"]),
            (stomp.Connection12, ["ack"]),
            (WSStompConnection, ["ack"]),
        ]:
            with self.subTest(kind.__name__):
                queue = f"/queue/{kind.__name__}"
                connection, inbox = self.connect(kind)
                connection.subscribe(queue, id="s", ack="client")
                connection.send(queue, "één")
                connection.send(queue, "two")
                first, second = inbox.next(), inbox.next()
                self.assertEqual((first.body, second.body), ("één", "two"))
                connection.ack(*(first.headers[name] for name in names))
                connection.unsubscribe(id="s")
                connection.subscribe(queue, id="again")
                again = inbox.next()
                self.assertEqual((again.body, again.headers["redelivered"]), ("two", "true"))

    def test_awkward_headers_and_a_body_with_nul_survive(self) -> None:
        connection, inbox = self.connect(auto_decode=False)
        headers, body = {"note": "c:d\\e\nf\rg"}, bytes(range(256)) * 1000
        connection.subscribe("/topic/t", id="s")
        connection.send("/topic/t", body, headers=headers)
        frame = inbox.next()
        self.assertEqual((frame.headers["note"], frame.body), (headers["note"], body))

    def test_nack_redelivers_and_abort_sends_nothing(self) -> None:
        connection, inbox = self.connect(heartbeats=(10_000, 10_000))
        connection.subscribe("/queue/q", id="s", ack="client-individual")
        for body, end in [("dropped", connection.abort), ("kept", connection.commit)]:
            transaction = connection.begin()
            connection.send("/queue/q", body, transaction=transaction)
            end(transaction)
        connection.nack(inbox.next().headers["ack"])
        again = inbox.next()
        self.assertEqual((again.body, again.headers["delivery-count"]), ("kept", "2"))

    def test_a_durable_with_a_selector_collects_while_away(self) -> None:
        headers = {"durable-subscription-name": "d", "selector": "side = 'buy'"}
        connection, inbox = self.connect()
        connection.subscribe("/topic/t", id="s", headers=headers)
        connection.disconnect(receipt="bye")
        self.assertEqual(inbox.next().headers.get("receipt-id"), "bye")
        connection, inbox = self.connect()
        for side in ("sell", "buy"):
            connection.send("/topic/t", side, headers={"side": side, "persistent": "true"})
        connection.subscribe("/topic/t", id="s", headers=headers)
        self.assertEqual(inbox.next().body, "buy")

    def test_an_error_names_its_cause(self) -> None:
        connection, inbox = self.connect()
        connection.send("orders", "x")
        self.assertIn("does not start with /queue/", inbox.next().headers["message"])

    def test_the_example_fills_its_orders(self) -> None:
        example = [sys.executable, str(EXAMPLES / "stomp-python/orders.py")]
        output = subprocess.check_output([*example, f"127.0.0.1:{self.port}"], timeout=PATIENCE_S)
        self.assertEqual(output, b"EURUSD filled 100\nGBPUSD filled 250\nUSDJPY filled 75\n")


if __name__ == "__main__":
    unittest.main()
