"""The statistics of times to an event, on plain arrays.

Axes: n samples, t times, d columns, b weightings of the samples.
"""
