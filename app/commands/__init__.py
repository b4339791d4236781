"""The sub-commands of `polyrdm`. Each module lists its own in `COMMANDS`."""
