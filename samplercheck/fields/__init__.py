"""SMT-LIB constraints on integer fields: their CNF encoding, their values, and conditions on them."""
