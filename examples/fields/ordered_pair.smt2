(declare-const a (_ BitVec 32))
(declare-const b (_ BitVec 32))
(assert (bvult a b))
