"""Install the engine, then map a generated orchard and field into demo/."""

from environments import ROOT, call, python

if __name__ == "__main__":
    call(python("engine"), "-I", "-m", "agriseg", "demo", ROOT / "demo", "--overwrite")
