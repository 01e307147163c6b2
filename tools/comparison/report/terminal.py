"""A row's results as plain text."""

from . import cells
from .results import Result


def text(result: Result) -> str:
    row = result.row
    lines = [line for contender in row.contenders for line in result.lines(contender)]
    table = [["", *(cells.HEADINGS[figure] for figure in row.shown), "CPU %"]]
    for line in lines:
        figures = (cells.spread(result, line, figure) for figure in row.shown)
        table.append([line, *figures, cells.cpu(result, line)])
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    texts = ["   ".join(each).rstrip() for each in zip(*padded, strict=True)]
    texts += [f"FAILED  {name}: {why}" for name, whys in result.failures.items() for why in whys]
    texts += [f"{line}: {verdict}" for line in lines for verdict in cells.verdicts(result, line)]
    return "\n  ".join([f"{row.name}: {result.title} ({result.took_s} s)", *texts])
