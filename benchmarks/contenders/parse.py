"""Turn JSON Lines that is in memory into documents in UTF-8, on one thread, a block at a time."""

import sys

from benchmarks.contenders.timing import report, timed

BLOCK_BYTES = 16 << 20


def kernel():
    from corpus_pipeline.reading.formats.json.lines import read_lines_compiled
    from corpus_pipeline.reading.formats.options import ReadOptions

    return lambda block: int(next(read_lines_compiled(block, ReadOptions())).texts.sizes.sum())


def pyarrow():
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.json as pj

    schema = pa.schema([("text", pa.string())])
    parsing = pj.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")

    def parse(block):
        reading = pj.ReadOptions(use_threads=False, block_size=len(block))
        table = pj.read_json(pa.BufferReader(block), reading, parsing)
        table.validate(full=True)  # the others check UTF-8 too
        return pc.sum(pc.binary_length(table["text"])).as_py()

    return parse


def orjson():
    from orjson import loads

    return lambda block: len(b"".join([loads(x)["text"].encode() for x in block.split(b"\n")[:-1]]))


if __name__ == "__main__":
    parse = {"kernel": kernel, "pyarrow": pyarrow, "orjson": orjson}[sys.argv[1]]()
    with open(sys.argv[2], "rb") as file:
        blocks = list(iter(lambda: file.read(BLOCK_BYTES) + file.readline(), b""))
    parse(blocks[0])
    with timed():
        size = sum(map(parse, blocks))
    report(answer=size)
