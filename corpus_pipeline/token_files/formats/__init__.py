"""One module for each format's header or index, and `id_types` for their names and limits.

nanoGPT needs no module, because its files are bare uint16 ids.
"""
