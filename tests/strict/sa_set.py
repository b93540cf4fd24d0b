"""Sends one Set to the SA, which saquery cannot: sa_set.py SM_LID ATTRIBUTE MASK RECORD_IN_HEX."""

import ctypes
import struct
import sys

SA_CLASS, SA_VERSION, SET = 3, 2, 2
GSI_QKEY = ctypes.c_uint32(0x80010000)


def main() -> int:
    lid, attribute, mask = (int(word, 0) for word in sys.argv[1:4])
    umad = ctypes.CDLL("libibumad.so.3")
    port = umad.umad_open_port(None, 0)
    agent = umad.umad_register(port, SA_CLASS, SA_VERSION, 1, None)
    preamble = umad.umad_size()

    header = struct.pack(">4B4xQH30xQ", 1, SA_CLASS, SA_VERSION, SET, 1, attribute, mask)
    mad = (header + bytes.fromhex(sys.argv[4])).ljust(256, b"\0")
    packet = ctypes.create_string_buffer(bytes(preamble) + mad)
    umad.umad_set_addr(packet, lid, 1, 0, GSI_QKEY)
    if umad.umad_send(port, agent, packet, len(mad), 5000, 0) < 0:
        return 2
    if umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(len(mad))), -1) < 0:
        return 2
    status = packet.raw[preamble + 4 : preamble + 6]
    return 1 if umad.umad_status(packet) or any(status) else 0


if __name__ == "__main__":
    sys.exit(main())
