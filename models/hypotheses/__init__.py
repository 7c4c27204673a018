"""Hypothesis classes and their version spaces.

A ``HypothesisClass`` holds binary classifiers of a fixed set of rows, and ``given`` narrows it to
the version space of some labels, of which it proves things. A ``VersionSpace`` adds a prior, and so
gives probabilities. An ``EffectiveVersionSpace`` adds the rows that a labeler has skipped.
"""
