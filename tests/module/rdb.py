"""Builds RESTORE payloads, apart from the code that hotkv-admin has for it."""


def checksum(data):
    total = 0
    for byte in data:
        total ^= byte
        for _ in range(8):
            total = total >> 1 ^ (0x95AC9329AC4BC9B5 if total & 1 else 0)
    return total


def payload_of(value):
    """`value` is a DUMP's reply without its last ten bytes."""
    body = value + (10).to_bytes(2, "little")
    return body + checksum(body).to_bytes(8, "little")
