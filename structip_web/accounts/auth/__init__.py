"""Authentication: sessions, tokens, single sign-on and sockets."""
