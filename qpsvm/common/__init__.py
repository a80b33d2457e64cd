"""Arrays, checks of arguments and safe writing, which every layer uses."""
