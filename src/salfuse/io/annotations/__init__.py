"""Labelled times from Praat, ELAN and BORIS, as one table of intervals on tiers."""
