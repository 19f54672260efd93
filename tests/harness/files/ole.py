"""OLE compound files (MS-CFB), and Outlook's messages, which are such files."""

import struct

END, FREE = 0xFFFFFFFE, 0xFFFFFFFF


def compound_file(tree):
    """A dict is a folder, and bytes are a stream. Every stream must be under 4,096 bytes."""
    entries, small, chain = [], bytearray(), []

    def add(name, value, kind, sibling=FREE):
        entries.append(None)
        own, child, start, size = len(entries) - 1, FREE, END, 0
        if isinstance(value, dict):
            for each in reversed(value):
                child = add(each, value[each], 1 if isinstance(value[each], dict) else 2, child)
        elif value:
            start, size, count = len(chain), len(value), -(-len(value) // 64)
            chain.extend([*range(start + 1, start + count), END])
            small.extend(value.ljust(count * 64, b"\0"))
        if kind == 5:
            start, size = 0, len(small)
        name = name.encode("utf-16-le")
        fields = name, len(name) + 2, kind, 1, FREE, sibling, child, start, size
        entries[own] = struct.pack("<64sHBBIII36xIQ", *fields)
        return own

    add("Root Entry", tree, 5)
    table, starts, body = [], [], b""
    for content in small, struct.pack(f"<{len(chain)}I", *chain), b"".join(entries):
        count = -(-len(content) // 512)
        starts.append((len(table), count))
        table += [*range(len(table) + 1, len(table) + count), END]
        body += bytes(content).ljust(count * 512, b"\0")
    places = [len(table), *[FREE] * 108]
    table += [0xFFFFFFFD, *[FREE] * (127 - len(table))]
    sizes = struct.pack("<5H6x5I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, starts[2][0], 0, 4096)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + sizes
    return (
        header
        + struct.pack("<113I", *starts[1], END, 0, *places)
        + body
        + struct.pack("<128I", *table)
    )


def properties(header, values):
    """`values` are by property id: text, bytes, a number, or the folder of a message."""
    folder, listing = {}, bytes(header)
    for name, value in values.items():
        if isinstance(value, int):
            listing += struct.pack("<HH4xQ", 3, name, value)
        elif isinstance(value, str):
            folder[f"__substg1.0_{name:04X}001F"] = value.encode("utf-16-le")
        else:
            folder[f"__substg1.0_{name:04X}{'000D' if isinstance(value, dict) else '0102'}"] = value
    return {"__properties_version1.0": listing, **folder}


def outlook_message(values, recipients=(), attachments=(), header=32):
    """As a folder. An attached message has a `header` of 24."""
    folder = properties(header, values)
    for kind, members in ("recip", recipients), ("attach", attachments):
        for number, each in enumerate(members):
            folder[f"__{kind}_version1.0_#{number:08X}"] = properties(8, each)
    return folder
