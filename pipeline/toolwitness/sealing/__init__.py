"""The signed Merkle log of what a store holds: sealing, comparing a store with it, and proofs."""
