"""Just enough protobuf to make and damage traces by hand."""


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*items):
    """Takes (field, value) pairs. A list is a packed field."""
    out = b""
    for field, value in items:
        if isinstance(value, list):
            value = b"".join(map(varint, value))
        if isinstance(value, int):
            out += varint(field << 3) + varint(value)
        else:
            out += varint(field << 3 | 2) + varint(len(value)) + value
    return out


def fields(data):
    """Yields the (field, value) pairs of a message that has only varints and byte strings."""
    position = 0

    def read_varint():
        nonlocal position
        number = shift = 0
        while True:
            number |= (data[position] & 0x7F) << shift
            position, shift = position + 1, shift + 7
            if data[position - 1] < 0x80:
                return number

    while position < len(data):
        tag, value = read_varint(), read_varint()
        if tag & 7 == 2:
            start, position = position, position + value
            value = data[start:position]
        yield tag >> 3, value
