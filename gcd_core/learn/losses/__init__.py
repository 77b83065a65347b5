"""Losses as plain functions. Rows hold all first views, then all second views; label -1 means unlabelled."""
