"""PyTorch: the routes by which an exported graph reaches a compiler."""
