# Programs whose true figures are known.
