"""The circuit of an adaptive filter and its update. `analyzer/fixed/adaptation.py` defines its bits."""
