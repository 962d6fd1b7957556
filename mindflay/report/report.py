"""`report`."""

import shlex

from mindflay.data.results import command_line
from mindflay.io.inputs.opening import Source, paths_in
from mindflay.io.safety import writing_file
from mindflay.options import Reading, Running, Selection, takes_options
from mindflay.report.page import page
from mindflay.viz.options import Content, ReportFile
from mindflay.viz.plot import output_path, results_and_panels


@takes_options
def report(
    source: Source, *, content: Content, selection: Selection, reading: Reading, running: Running, file: ReportFile
) -> str:
    """Return one self-contained HTML page for the results, and save it if ``output`` is given.

    It has their figures and tables, the confound checks, a methods paragraph, and the commands that repeat them.
    Takes the inputs of `plot`.
    """
    path, inputs = output_path(file.output), paths_in(source)
    results, panels, _ = results_and_panels(source, content, selection, reading, running)
    command = command_line("report", inputs, [content, selection, reading])
    html = page(results, panels, content, f"{command} -o {shlex.quote(str(path or 'report.html'))}" if inputs else "")
    if path:
        with writing_file(path) as temporary:
            temporary.write_text(html, encoding="utf-8", errors="replace")
    return html
