"""The attention policy, and the contract that any other policy keeps."""
