"""Patients, their roles, and their images."""
