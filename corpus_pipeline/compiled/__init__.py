"""How functions become machine code: the decorators, their cache, and the CPU's instructions."""
