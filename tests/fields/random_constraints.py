"""Random constraints on small fields, each with a Python function that evaluates it without Z3."""

import itertools
import operator

WIDTH = 3
SIZE = 1 << WIDTH
DOMAINS = {"flag": range(2), "u": range(SIZE), "v": range(SIZE), "i": range(-3, 3), "j": range(1, 4)}
DECLARATIONS = f"""(declare-const flag Bool)
(declare-const u (_ BitVec {WIDTH}))
(declare-fun v () (_ BitVec {WIDTH}))
(declare-const i Int)
(declare-const j Int)
(assert (and (<= (- 3) i 2) (< 0 j) (< j 4)))
"""


def to_signed(value):
    return value - SIZE if value >= SIZE // 2 else value


def divide_signed(left, right):
    left, right = to_signed(left), to_signed(right)
    if right == 0:
        return 1 if left < 0 else -1
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


VECTOR_OPERATORS = {
    "bvadd": operator.add,
    "bvsub": operator.sub,
    "bvmul": operator.mul,
    "bvand": operator.and_,
    "bvxor": operator.xor,
    "bvshl": operator.lshift,
    "bvashr": lambda left, right: to_signed(left) >> right,
    "bvudiv": lambda left, right: left // right if right else -1,
    "bvurem": lambda left, right: left % right if right else left,
    "bvsdiv": divide_signed,
}
INTEGER_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
DIVISIONS = {
    "div": lambda left, right: (left - left % abs(right)) // right,
    "mod": lambda left, right: left % abs(right),
}
VECTOR_RELATIONS = {"=": operator.eq, "bvult": operator.lt, "bvsle": lambda *pair: operator.le(*map(to_signed, pair))}
INTEGER_RELATIONS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge, "distinct": operator.ne}
CONNECTIVES = {"and": operator.and_, "or": operator.or_, "xor": operator.ne, "=>": operator.le, "=": operator.eq}


def apply_operator(name, function, *operands):
    text = f"({name} {' '.join(text for text, _ in operands)})"
    return text, lambda row: function(*(evaluate(row) for _, evaluate in operands))


def choose_operator(random, operators, *operands):
    return apply_operator(*random.choice(list(operators.items())), *operands)


def create_field(name):
    return name, operator.itemgetter(name)


def create_integer(value):
    return str(value) if value >= 0 else f"(- {-value})", lambda row: value


def generate_vector(random, depth):
    choice = random.random()
    if depth and choice < 0.6:
        operands = [generate_vector(random, depth - 1) for _ in range(2)]
        text, evaluate = choose_operator(random, VECTOR_OPERATORS, *operands)
        return text, lambda row: evaluate(row) % SIZE
    if depth and choice < 0.7:
        return apply_operator(f"(_ int2bv {WIDTH})", lambda value: value % SIZE, generate_integer(random, depth - 1))
    value = random.randrange(SIZE)
    return random.choice([create_field("u"), create_field("v"), (f"(_ bv{value} {WIDTH})", lambda row: value)])


def generate_integer(random, depth):
    choice = random.random() if depth else 1
    if choice < 0.4:
        return choose_operator(random, INTEGER_OPERATORS, *(generate_integer(random, depth - 1) for _ in range(2)))
    if choice < 0.6:
        divisors = [create_field("j"), apply_operator("-", operator.neg, create_field("j"))]
        divisor = random.choice([*divisors, *map(create_integer, (-4, -3, 1, 2, 3, 4))])
        return choose_operator(random, DIVISIONS, generate_integer(random, depth - 1), divisor)
    if choice < 0.7:
        return choose_operator(random, {"abs": abs, "-": operator.neg}, generate_integer(random, depth - 1))
    if choice < 0.8:
        operands = [generate_boolean(random, depth - 1), *(generate_integer(random, depth - 1) for _ in range(2))]
        return apply_operator("ite", lambda condition, left, right: left if condition else right, *operands)
    if choice < 0.9:
        return apply_operator("bv2nat", int, generate_vector(random, depth - 1))
    return random.choice([create_field("i"), create_field("j"), create_integer(random.randint(-9, 9))])


def generate_boolean(random, depth):
    choice = random.random()
    if depth and choice < 0.3:
        return choose_operator(random, CONNECTIVES, *(generate_boolean(random, depth - 1) for _ in range(2)))
    if choice < 0.6:
        return choose_operator(random, VECTOR_RELATIONS, *(generate_vector(random, depth) for _ in range(2)))
    if choice < 0.92:
        return choose_operator(random, INTEGER_RELATIONS, *(generate_integer(random, depth) for _ in range(2)))
    return create_field("flag")


def list_assignments():
    return [dict(zip(DOMAINS, values, strict=True)) for values in itertools.product(*DOMAINS.values())]
