# SPDX-License-Identifier: GPL-2.0-only
"""A small program for the demo, which goes from Python to C and back."""

import json
import sqlite3
import sys
import zlib


def discount(price):
    return min(price * step // 100 for step in range(90, 96))


def make_orders(count):
    return [{"id": i, "customer": f"c{i % 97}", "price": i % 500} for i in range(count)]


def archive(orders):
    return zlib.compress(json.dumps(orders).encode(), 9)


def total_by_customer(orders):
    database = sqlite3.connect(":memory:")
    database.create_function("discount", 1, discount)
    database.execute("create table orders (id, customer, price)")
    database.executemany("insert into orders values (:id, :customer, :price)", orders)
    query = "select customer, sum(discount(price)) from orders group by customer"
    return database.execute(query).fetchall()


def main(rounds):
    for _ in range(rounds):
        orders = make_orders(30000)
        archive(orders)
        total_by_customer(orders)


main(3 * int(sys.argv[1]))
