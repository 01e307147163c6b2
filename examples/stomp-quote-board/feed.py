"""Publishes made-up prices for the quote board until it is stopped: feed.py [HOST:PORT]"""

import json
import random
import sys
import time

import stomp

PRICES = {"EURUSD": 1.0842, "GBPUSD": 1.2715, "USDJPY": 151.32, "USDCHF": 0.8841, "AUDUSD": 0.6573}


def main(address: str = "127.0.0.1:61613") -> None:
    host, _, port = address.rpartition(":")
    connection = stomp.Connection12([(host, int(port))])
    connection.connect(wait=True)
    while True:
        symbol = random.choice(list(PRICES))
        price = PRICES[symbol] = PRICES[symbol] * random.gauss(1, 0.0001)
        quote = json.dumps({"bid": price * 0.99995, "ask": price * 1.00005})
        headers = {"body-type": "map", "reliable": "true"}
        connection.send(f"/topic/quotes.fx.{symbol}", quote, headers=headers)
        time.sleep(0.05)


if __name__ == "__main__":
    main(*sys.argv[1:])
