"""`python -m agriseg`."""

from .cli.main import main

raise SystemExit(main())
