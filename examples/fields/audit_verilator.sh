#!/bin/sh
# Audits Verilator's randomize(). It needs verilator, and z3 on PATH, which samplercheck[smt] installs.
set -e
examples=$(dirname "$0")
verilator --binary --quiet --Mdir packet_build "$examples/packet_tb.sv"
packet_build/Vpacket_tb +verilator+seed+1 > packet.csv
samplercheck explain "$examples/packet.smt2" --test file:packet.csv --html packet.html
