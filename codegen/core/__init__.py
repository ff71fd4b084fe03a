"""The core for a block design: a wrapper around the Verilog kernel, its driver, and the files that package it."""
