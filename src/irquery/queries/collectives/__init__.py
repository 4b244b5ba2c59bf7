"""Do the ranks make the same calls, in an order that cannot hang?"""
