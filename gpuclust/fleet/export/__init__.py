"""Reading meter exports.

An export is opened as sheets (`sources`), each sheet's layout is recognised from its first rows
(`layout`), and its cells are decoded once into numeric blocks (`blocks`, `spool`). Only then, with
every stamp and channel known, are the time axis (`timeline`) and the rows (`streams`) decided and
the matrix filled (`assemble`).
"""
