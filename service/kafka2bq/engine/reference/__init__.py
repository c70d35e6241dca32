"""The engine to read first: the oracle of the tests, and the fallback where there is no compiler."""
