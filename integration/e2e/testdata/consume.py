"""Prints all records of some topics as JSON, read with Confluent's client and Avro deserializer.

Usage: consume.py BROKER REGISTRY_URL TOPIC...
"""

import decimal
import json
import sys

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def readable(value: object) -> object:
    """Spells numbers as exact text and bytes as hex, so that JSON loses nothing."""
    if isinstance(value, dict) and value.keys() == {"scale", "value"}:
        unscaled = int.from_bytes(value["value"], "big", signed=True)
        value = decimal.Decimal(f"{unscaled}E{-value['scale']}")
    if isinstance(value, dict):
        return {name: readable(field) for name, field in value.items()}
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, (int, float, decimal.Decimal)):
        return format(decimal.Decimal(value), "f")
    return value


def main(broker: str, registry: str, *topics: str) -> None:
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    consumer = Consumer({"bootstrap.servers": broker, "group.id": topics[0], "enable.auto.commit": False})
    records: list[object] = []
    for topic in topics:
        _, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), timeout=60)
        consumer.assign([TopicPartition(topic, 0, 0)])
        for _ in range(end):
            message = consumer.poll(60)
            key = deserialize(message.key(), SerializationContext(topic, MessageField.KEY))
            value = deserialize(message.value(), SerializationContext(topic, MessageField.VALUE))
            records.append(readable({"key": key, "value": value}))
    consumer.close()
    json.dump(records, sys.stdout)


main(*sys.argv[1:])
