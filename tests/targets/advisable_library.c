unsigned scaled(unsigned value) { return 3 * value + 1; }
