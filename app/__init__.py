"""The HTTP API and the `polyrdm` command."""
