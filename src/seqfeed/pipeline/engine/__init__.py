"""The contract of a stage, and how a recipe of stages is run, counted and saved."""
