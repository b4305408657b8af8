"""The layouts of a record of named values. A file may mix them."""
