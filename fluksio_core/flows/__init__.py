"""What a flow is, what makes one valid, and where flows are kept."""
