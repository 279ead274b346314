"""Reading the values of a text table, block by block, straight into the final matrix."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice

import joblib
import numpy as np
from anndata import AnnData

from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.assembly import assemble, empty_matrix
from bulkrna.reading.tables.blocks import Block, BlockParser
from bulkrna.reading.tables.layout import Layout, find_layout
from bulkrna.reading.text import Text

_BLOCK_CHARACTERS = 2**22
# Arrow pays a fixed cost for each column of a block, so a wide table needs larger blocks.
_CHARACTERS_PER_COLUMN = 400
_MOST_THREADS = 4
_MOST_LINES_IN_A_CELL = 50


def read_delimited(text: Text, options: TableOptions) -> AnnData:
    """Read a delimited table of expression values, whatever its layout."""
    layout = find_layout(text, options)
    columns = layout.columns
    matrix = empty_matrix(layout.n_rows, columns)
    texts: dict[int, list[str]] = {at: [] for at in columns.text}
    n_rows = 0
    with ThreadPoolExecutor(n_threads := min(_MOST_THREADS, joblib.cpu_count())) as pool:
        # The first block touches every page of the matrix, so the threads share that cost beforehand.
        list(pool.map(lambda part: part.fill(0), np.array_split(matrix.ravel("K"), n_threads)))
        for block in _blocks(text, layout, options.decimal, pool, ahead=2 * n_threads):
            matrix[n_rows : n_rows + len(block.values)] = block.values
            n_rows += len(block.values)
            for cells, more in zip(texts.values(), block.text, strict=True):
                cells += more
    return assemble(text.source, matrix, texts, columns, layout.annotations, options.sheet)


def _blocks(text: Text, layout: Layout, decimal: str | None, pool: Executor, ahead: int) -> Iterator[Block]:
    """Parse blocks of whole lines on several threads, holding only a few at a time."""
    size = max(_BLOCK_CHARACTERS, _CHARACTERS_PER_COLUMN * len(layout.columns.names))
    parser = BlockParser(text.source, layout, decimal)
    pending: deque[Future[Block]] = deque()
    with text.open() as file:
        lines_before = sum(1 for _ in islice(file, layout.head[0].line - 1))
        while content := file.read(size) + file.readline():
            # A block must not end within quotes. Those still open some lines on are strays.
            for _ in range(_MOST_LINES_IN_A_CELL if '"' in content and content.count('"') % 2 else 0):
                content += (line := file.readline())
                if line.count('"') % 2:
                    break
            lines = content.removesuffix("\n").split("\n")
            pending.append(pool.submit(parser.parse, lines, lines_before))
            lines_before += len(lines)
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
