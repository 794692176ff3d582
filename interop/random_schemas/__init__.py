"""Random schemas and data in each of the registry's formats, with a library that is not ours to read them.

`schema` makes a tree and `text` writes it. `compiled` gives the library's form of it, or None if it is not valid.
`exchange` has a reader read a writer's data, and says how many values that was.
"""
