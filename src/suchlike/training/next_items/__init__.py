"""Trains and validates the recommendations for users and visits."""
