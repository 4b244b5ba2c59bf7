"""Turn the bytes of one dump file into the model. Bytes, offsets and Lark stay inside this package."""
