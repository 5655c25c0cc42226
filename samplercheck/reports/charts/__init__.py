"""Charts as inline SVG and as matplotlib figures."""
