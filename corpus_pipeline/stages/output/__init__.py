"""Stages that write files for people and for other tools."""

KINDS = ("export", "report")
