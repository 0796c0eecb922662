"""The transport audit: is a subsample honest, and is it large enough?"""
