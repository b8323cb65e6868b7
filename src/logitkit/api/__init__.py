"""The functions that users call. They translate arguments for the layers below."""
