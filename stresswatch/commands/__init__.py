"""The subcommands of `stresswatch`, imported only when called."""
