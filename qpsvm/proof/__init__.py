"""A second opinion on the verifier's bounds, in ball arithmetic, which shares no code with it."""
