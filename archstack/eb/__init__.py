"""EasyBuild as a library: its settings, parsing, our patches, and the API of our easyblocks."""
