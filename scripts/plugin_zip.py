"""Build dist/agriseg.zip, or the file that is named. It needs only the standard library."""

import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ("*.py", "py.typed", "metadata.txt", "pyproject.toml", "LICENSE", "*.md", "docs/**/*")
FOLDERS = ("agriseg_qgis", "api", "cli", "core", "jobs", "resources", "training")
MOST_BYTES = 25_000_000  # The official repository's limit.


def build(target: Path) -> None:
    found = (
        file for pattern in (*FILES, *(f"{folder}/**/*" for folder in FOLDERS)) for file in ROOT.glob(pattern)
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(found):
            if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith("."):
                archive.write(file, "agriseg" / file.relative_to(ROOT))
    if (size := target.stat().st_size) > MOST_BYTES:
        sys.exit(f"{target} has {size:,} bytes, and the repository takes {MOST_BYTES:,}.")
    print(f"Wrote {target}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist" / "agriseg.zip")
