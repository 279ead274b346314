"""Writing a page, and beside it the figures with their numbers, the methods and the cohort's table."""

import logging
import re
from collections.abc import Sequence

import pandas as pd

from bulkrna.files import write_csv, write_text
from bulkrna.report.files import ReportFiles, signed
from bulkrna.report.page import Report, numbered_figures, render_page

logger = logging.getLogger(__name__)

_WORDS_IN_A_NAME = 6


def write_report(files: ReportFiles, reports: Sequence[Report]) -> None:
    """Put one or several reports on one page, in place of any earlier report. Call `files.check` first."""
    page = render_page(reports)
    files.remove()
    for number, caption, chart in numbered_figures(reports):
        words = re.findall("[a-z0-9]{1,20}", re.split("[,.:;] ", caption.lower())[0])[:_WORDS_IN_A_NAME]
        path = files.figures / f"{'-'.join([f'figure-{number:02}', *words])}.svg"
        write_text(path, signed(chart.svg))
        if chart.numbers is not None:
            write_csv(path.with_suffix(".csv"), chart.numbers)
    if methods := [report.methods for report in reports if report.methods]:
        write_text(files.methods, signed("\n".join(methods)))
    if tables := [each.cohort.assign(Report=each.title) for each in reports if each.cohort is not None]:
        table = pd.concat(tables).set_index("Report")
        write_csv(files.cohort, table.reset_index(drop=len(tables) == 1))
    write_text(files.page, page)
    logger.info("Wrote %s, with its figures and methods beside it.", files.page)
