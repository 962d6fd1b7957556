"""`plot`."""

from pathlib import Path

from matplotlib.figure import Figure

from mindflay.compute.limits import require_memory
from mindflay.errors import UsageError
from mindflay.io.inputs.opening import Source
from mindflay.io.safety import check_output, writing_file
from mindflay.options import Reading, Running, Selection, takes_options
from mindflay.viz.figures import require_drawn
from mindflay.viz.inputs import to_show
from mindflay.viz.options import Content, FigureFile
from mindflay.viz.page import compose, has_pixels, render


def output_path(given: Path | None) -> Path | None:
    """Checked before the work starts."""
    if given is None:
        return None
    path = Path(given).expanduser()
    check_output(path)
    return path


@takes_options
def plot(
    source: Source, *, content: Content, selection: Selection, reading: Reading, running: Running, file: FigureFile
) -> Figure:
    """Draw the figure for any results, or the ERPs of recordings, and save it if ``output`` is given.

    Several results overlay, and a dictionary names them. ``figure.get_label()`` is the caption. The figure is
    not known to pyplot.
    """
    path = output_path(file.output)
    shown = to_show(source, content, selection, reading, running)
    title = shown.picked if content.title is None else content.title
    figure = compose(shown.panels, title, file.width, file.height)
    require_drawn(content, figure)
    kind = path.suffix.lower().removeprefix(".") if path else ""
    if file.dpi != FigureFile.dpi and not (kind == "png" or (path and has_pixels(figure))):
        raise UsageError("--dpi sets the resolution of a PNG or of maps in a file, and there is none. Leave it out.")
    if path:
        require_memory(12 * figure.get_size_inches().prod() * file.dpi**2, "The image", "Use a lower --dpi.")
        with writing_file(path) as temporary:
            temporary.write_bytes(render(figure, kind, file.dpi))
    return figure
