"""The version of the score file's format. Version 2 added `split`, which 1 would pool."""

FORMAT = 2
