"""The tables and figures that reproduce those of one paper or another."""
