"""The gateway: a recorder with a socket. It needs nothing of the server's side."""
