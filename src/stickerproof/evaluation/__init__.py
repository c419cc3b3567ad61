"""Metrics, audits, the tables of both papers, and the resumable jobs that they are made of."""
