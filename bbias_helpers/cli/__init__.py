"""How do I run it in batch? The `bbias` command, its runner and its report."""

from .command import init, main
