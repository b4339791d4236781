"""XYZ: the atoms of the matrices, a frame for each conformation."""

from pathlib import Path

from polyrdm.downloads.selection import Selection
from polyrdm.xyz import write_xyz


def write(selection: Selection, path: Path) -> None:
    with path.open("w") as frames:
        frames.writelines(write_xyz(selection.file.frames[row]) for row in selection.rows)
