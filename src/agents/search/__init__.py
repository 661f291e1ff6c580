"""Insertion, and ruin and recreate on top of it."""

from agents.search.planners import compile_search, insert, search

__all__ = ["compile_search", "insert", "search"]
