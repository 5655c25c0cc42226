; A write has a length of 1 to 16. A read has a length of 1.
(declare-const write Bool)
(declare-const length (_ BitVec 8))
(assert (and (bvuge length #x01) (bvule length #x10)))
(assert (=> (not write) (= length #x01)))
