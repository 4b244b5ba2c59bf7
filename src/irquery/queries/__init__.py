"""Questions about dumps. Each returns plain values, and leaves their presentation to others."""
