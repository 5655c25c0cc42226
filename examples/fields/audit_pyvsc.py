"""Audits pyvsc's randomize() on the constraints of packet.smt2. It needs `pip install pyvsc`."""

from pathlib import Path

import vsc

import samplercheck


@vsc.randobj
class Packet:
    def __init__(self):
        self.write, self.length = vsc.rand_bit_t(1), vsc.rand_bit_t(8)

    @vsc.constraint
    def legal(self):
        self.length.inside(vsc.rangelist((1, 16)))
        (self.write == 1) | (self.length == 1)


def sample_packets(count, seed):
    packet = Packet()
    packet.set_randstate(vsc.RandState.mkFromSeed(seed))
    for _ in range(count):
        packet.randomize()
        yield packet


if __name__ == "__main__":
    print(samplercheck.gate(Path(__file__).with_name("packet.smt2"), sample_packets, max_tv=0.1, seed=1))
