"""Arranges, pools and compares many results. The views and the figures present what it computes."""
