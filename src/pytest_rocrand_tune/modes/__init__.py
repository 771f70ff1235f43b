"""What a run does with each generator: tune, validate, compile or replay it."""
