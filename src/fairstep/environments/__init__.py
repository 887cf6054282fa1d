"""Locks, installation, images and launchers."""
