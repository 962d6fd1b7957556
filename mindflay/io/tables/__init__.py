"""Tables, as people save them and as other programs want them."""
