from command_line import in_empty_folder, run  # noqa: F401
