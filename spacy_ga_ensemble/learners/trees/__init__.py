"""C4.5 (Quinlan 1993) and AdaBoost.M1 (Freund & Schapire 1996), on integer tables.

The compiled loops here take their arrays from Python and avoid numpy's functions,
lists and dicts, each of which would add seconds to the first run's compiling.
"""
