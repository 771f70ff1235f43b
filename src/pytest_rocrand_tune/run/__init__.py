"""What a run does with each generator. A mode is one file, made of the verbs of bench.py."""
