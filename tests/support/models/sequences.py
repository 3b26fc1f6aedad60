"""Models that use sequences and optionals inside. Each takes x, a float[n, 6], and gives tensors."""

import onnx

SEQUENCE_OPERATORS = [
    *("Sequence" + name for name in ("At", "Construct", "Empty", "Erase", "Insert", "Length", "Map")),
    *("Optional" + name for name in ("", "GetElement", "HasElement")),
    "SplitToSequence",
    "ConcatFromSequence",
]

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 four = {4}, int64 last = {-1},
    int64 many = {1000}, int64[1] first_axis = {0}, int64[1] second_axis = {1}, int64[1] start = {0},
    int64[3] widths = {1, 3, 2}, bool yes = {1}, float nought = {0}, float limit = {9}, float step = {1}>"""
ROWS = "extents = Shape(x)  n = Gather(extents, zero)  empty = SequenceEmpty<dtype = 1>()"
LIST = "seq(float[]) list"


def counted(start: str, body: str, steps: str = "n") -> str:
    """A loop over the rows of x, which makes `all` from `start`. The body makes `next` from `list`, `i` and `row`."""
    return f"""all = Loop({steps}, yes, {start}) <body = body (int64 i, bool go, {LIST})
            => (bool on, seq(float[]) next) {{
        on = Identity(go)  row = Gather(x, i)  {body} }}>"""


def until(start: str, body: str) -> str:
    """The same, but it ends when a sum of the data reaches a limit. `row` is the first row times that sum."""
    return f"""total, all = Loop(many, yes, nought, {start}) <body = body (int64 i, bool go, float sum, {LIST})
            => (bool on, float more, seq(float[]) next) {{
        top = Gather(x, zero)  corner = Gather(top, zero)  size = Abs(corner)  gain = Add(size, step)
        more = Add(sum, gain)  on = Less(more, limit)  row = Mul(top, more)  {body} }}>"""


APPEND = "bent = Tanh(row)  next = SequenceInsert(list, bent)"
READ_BACK = "before = SequenceAt(list, last)  mixed = Add(before, row)  next = SequenceInsert(list, mixed)"
PREPEND = "next = SequenceInsert(list, row, zero)"
IF_POSITIVE = """lead = Gather(row, one)  is_kept = Greater(lead, nought)
    next = If(is_kept) <then_branch = keep () => (seq(float[]) longer) { longer = SequenceInsert(list, row) },
                        else_branch = drop () => (seq(float[]) same) { same = Identity(list) }>"""
LONGER = """count = Add(i, one)  end = Unsqueeze(count, first_axis)  part = Slice(x, start, end)
    next = SequenceInsert(list, part)"""
FOUND = """is_found = Greater(row, nought)  found = Compress(row, is_found)  next = SequenceInsert(list, found)"""
SEEDED = "seed = Gather(x, zero)  seeded = SequenceConstruct(seed)"
STACKED = "y = ConcatFromSequence<axis = 0, new_axis = 1>(all)"
JOINED = "y = ConcatFromSequence<axis = 0>(all)"

SEQUENCE_MODELS = {
    "listed": """flat = ReduceSum<keepdims = 0>(x, first_axis)  wide = Neg(x)
        a = SequenceConstruct(x, flat)  b = SequenceInsert(a, wide, last)  c = SequenceErase(b)
        d = SequenceInsert(c, flat, zero)  e = SequenceErase(d, one)  p = SequenceAt(e, zero)  q = SequenceAt(e, last)
        length = SequenceLength(e)  factor = Cast<to = 1>(length)  both = Add(p, q)  y = Mul(both, factor)""",
    "unbound": """rows = SplitToSequence<keepdims = 0>(x)  fewer = SequenceErase(rows, zero)
        first = SequenceAt(rows, zero)  all = SequenceInsert(fewer, first)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(all)""",
    "chunks": "all = SplitToSequence(x, four)  end = SequenceAt(all, last)  more = SequenceInsert(all, end, zero)"
    + "  y = ConcatFromSequence<axis = 0>(more)",
    "parts": """parts = SplitToSequence<axis = 1>(x, widths)  middle = SequenceAt(parts, one)
        all = SequenceInsert(parts, middle)  y = ConcatFromSequence<axis = 1>(all)""",
    "position_from_data": """rows = SplitToSequence(x)  sums = ReduceSum<keepdims = 0>(x, second_axis)
        best = ArgMax<keepdims = 0>(sums)  chosen = SequenceAt(rows, best)  fewer = SequenceErase(rows, best)
        all = SequenceInsert(fewer, chosen, zero) """
    + JOINED,
    "mapped": """rows = SplitToSequence<keepdims = 0>(x)  top = Gather(x, zero)
        all, sums = SequenceMap(rows, top) <body = body (float[6] a, float[6] b) => (float[6] c, float d) {
            c = Mul(a, b)  d = ReduceSum<keepdims = 0>(a) }>
        totals = ConcatFromSequence<axis = 0, new_axis = 1>(sums)
        products = ConcatFromSequence<axis = 1, new_axis = 1>(all)
        y = Add(products, totals)""",
    "mapped_parts": """parts = SplitToSequence<axis = 1>(x, widths)
        all = SequenceMap(parts) <body = body (float[] a) => (float[] b) { b = Softmax(a) }>
        y = ConcatFromSequence<axis = 1>(all)""",
    "function": """parts = SplitToSequence<axis = 1>(x, two)  all = own.Rotate(parts)
        y = ConcatFromSequence<axis = 1>(all)""",
    "scanned": """columns = SplitToSequence<axis = 1, keepdims = 0>(x)  order = Constant<value_ints = [5, 0, 3]>()
        y = Scan(order) <num_scan_inputs = 1, body = body (int64 k) => (float[n] column) {
            column = SequenceAt(columns, k) }>""",
    "read_in_loop": "rows = SplitToSequence<keepdims = 0>(x) "
    + counted("empty", "own = SequenceAt(rows, i)  square = Mul(own, row)  next = SequenceInsert(list, square)")
    + STACKED,
    "appended": counted("empty", APPEND) + STACKED,
    "appended_twice": SEEDED
    + counted("seeded", "once = SequenceInsert(list, row)  minus = Neg(row)  next = SequenceInsert(once, minus)")
    + JOINED,
    "read_back": SEEDED + counted("seeded", READ_BACK) + STACKED,
    "prepended": counted("empty", PREPEND) + STACKED,
    "filtered": SEEDED + counted("seeded", IF_POSITIVE) + STACKED,
    "longer": counted("empty", LONGER) + JOINED,
    "found": counted("empty", FOUND) + JOINED,
    "popped": "rows = SplitToSequence(x)  fewer = Sub(n, one) "
    + counted("rows", "next = SequenceErase(list, zero)", "fewer")
    + JOINED,
    "appended_until": until("empty", APPEND) + STACKED,
    "read_back_until": SEEDED + until("seeded", READ_BACK) + STACKED,
    "ragged_until": until(
        "empty",
        """count = Add(i, one)  shape = Unsqueeze(count, first_axis)  part = Tile(row, shape)
        next = SequenceInsert(list, part)""",
    )
    + "end = SequenceAt(all, last)  every = ConcatFromSequence<axis = 0>(all)  y = Concat<axis = 0>(every, end)",
    "optional_in_branch": """sum = ReduceSum<keepdims = 0>(x)  is_positive = Greater(sum, nought)
        maybe = If(is_positive) <then_branch = some () => (optional(float[]) a) { a = Optional(x) },
            else_branch = none () => (optional(float[]) b) { b = Optional<type = float[]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = use () => (float[] c) { element = OptionalGetElement(maybe)  c = Neg(element) },
            else_branch = skip () => (float[] d) { d = Abs(x) }>""",
    "optional_in_loop": """none = Optional<type = float[]>()
        final = Loop(n, yes, none) <body = body (int64 i, bool go, optional(float[]) held)
                => (bool on, optional(float[]) next) {
            on = Identity(go)  row = Gather(x, i)  has = OptionalHasElement(held)
            sum = If(has) <then_branch = add () => (float[] a) { old = OptionalGetElement(held)  a = Add(old, row) },
                else_branch = begin () => (float[] b) { b = Neg(row) }>
            next = Optional(sum) }>
        y = OptionalGetElement(final)""",
}


def sequence_model(name: str, rows: int | str = "n") -> onnx.ModelProto:
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18, "own" : 1]>
        test (float[{rows}, 6] x) => (float[] y) {CONSTANTS} {{ {ROWS}  {SEQUENCE_MODELS[name]} }}
        <domain: "own", opset_import: ["" : 18]> Rotate (given) => (turned) {{
            end = Constant<value_int = -1>()  front = Constant<value_int = 0>()
            item = SequenceAt(given, end)  rest = SequenceErase(given)
            turned = SequenceInsert(rest, item, front) }}""")
