"""Each module proposes one kind of simplification. None of them runs anything.

The rules that every pass obeys:

- It is a function from a program to `Edit`s, in a fixed order.
- An edit finds its ops and values by uid, so it can be applied after other edits, and returns
  None when they are gone.
- An edit's result should verify. The engine drops any that does not, or is not smaller.
"""
