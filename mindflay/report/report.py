"""`report`."""

import shlex

from mindflay.data.history import command_line
from mindflay.io.inputs.opening import Source, paths_in
from mindflay.io.safety import writing_file
from mindflay.options import Reading, Running, Selection, takes_options
from mindflay.report.page import page
from mindflay.viz.inputs import to_show
from mindflay.viz.options import Content, ReportFile
from mindflay.viz.plot import output_path


@takes_options
def report(
    source: Source, *, content: Content, selection: Selection, reading: Reading, running: Running, file: ReportFile
) -> str:
    """Return one self-contained HTML page for the results, and save it if ``output`` is given.

    It has their figures and tables, the confound checks, a methods paragraph, and the commands that repeat them.
    Takes the inputs of `plot`.
    """
    path = output_path(file.output)
    shown = to_show(source, content, selection, reading, running)
    command = ""
    if inputs := paths_in(source):
        line = command_line("report", inputs, [content, selection, reading])
        command = f"{line} -o {shlex.quote(str(path or 'report.html'))}"
    html = page(shown.results, shown.panels, content, command)
    if path:
        with writing_file(path) as temporary:
            temporary.write_text(html, encoding="utf-8", errors="replace")
    return html
