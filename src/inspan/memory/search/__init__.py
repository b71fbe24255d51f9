"""The index of a store, and what it finds: passages for a query, and notes like a text."""
