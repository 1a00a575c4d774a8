"""Datasets: stages, and the iterator that runs them. docs/architecture.md explains how."""
