"""The examination of an experiment: every reason why a profit measured in it could be false."""
